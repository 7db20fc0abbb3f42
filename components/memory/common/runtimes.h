/* Language runtimes that release memory without libc, which only strict mode sees. */
#ifndef OMH_RUNTIMES_H
#define OMH_RUNTIMES_H

#include "object.h"

/* Both warn once of such a runtime, unless strict mode is on. The second takes the loader's lock.
 */
void omh_call_warn_of_runtime(const struct omh_object *object);
void omh_call_warn_of_runtimes(void);

#endif
