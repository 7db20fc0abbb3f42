/* Whether a range is memory that a cache or a watcher can take. Not from a hook. */
#ifndef OMH_HOST_MEMORY_H
#define OMH_HOST_MEMORY_H

#include "component.h"

/* -EFAULT unless all of these pages are mapped. */
int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end);

#endif
