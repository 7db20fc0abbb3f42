/* Failures, warnings and size-tagged structs. */
#ifndef OMH_ERROR_H
#define OMH_ERROR_H

#include "component.h"

#define OMH_ERROR_SIZE 320

/* Counts this thread's omh_set_error calls, to tell whether a callee gave a cause. */
unsigned omh_error_serial(void);
/* -EINVAL, naming the argument. */
int omh_error_null(const char *function, const char *argument);
int omh_check_range(const char *function, const void *addr, size_t length);

/* size is the first release's, and so the least that a caller may give. */
int omh_struct_read(void *ours, size_t size, const void *theirs, const char *name);
int omh_struct_write(void *theirs, const void *ours, size_t size, const char *name);

#endif
