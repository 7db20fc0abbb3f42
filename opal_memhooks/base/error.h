/* Failures, and the sentence that each leaves for its thread. */
#ifndef OMH_ERROR_H
#define OMH_ERROR_H

#include "private.h"

#define OMH_ERROR_SIZE 320

/* Counts this thread's omh_set_error calls, to tell whether a callee gave a cause. */
unsigned omh_error_serial(void);
/* -EINVAL, naming the argument. */
int omh_error_null(const char *function, const char *argument);
int omh_check_range(const char *function, const void *addr, size_t length);

#endif
