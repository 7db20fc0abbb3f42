/* Whether a range is mapped, readable and private, mostly without a system call. */
#ifndef OMH_MAPPED_H
#define OMH_MAPPED_H

#include "base/os.h"

/* Only while releases are seen, since they are what keeps the hints true. Not from a hook. */
enum omh_pages omh_mapped_inspect(uintptr_t start, uintptr_t end);
/* Whether it would say readable with no system call. */
bool omh_mapped_is_known(uintptr_t start, uintptr_t end);
/* A number that grows whenever a file may have been mapped, as when a library is loaded. */
uint64_t omh_mapped_files(void);
/* Hook context, while the release is in flight. */
void omh_mapped_forget(uintptr_t start, uintptr_t end);

#endif
