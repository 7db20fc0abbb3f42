/* Between omh run and the library that it preloads. */
#ifndef OMH_PRELOAD_H
#define OMH_PRELOAD_H

#include <stdbool.h>

#define PRELOAD_LIBRARY "libopal_memhooks_observe.so"
/* Holds the pid of the process that omh run became. */
#define PRELOAD_PID_VARIABLE "OPAL_MEMHOOKS_RUN_PID"
/* These hold the options of omh run, as numbers. */
#define PRELOAD_MIN_SIZE_VARIABLE "OPAL_MEMHOOKS_RUN_MIN_SIZE"
#define PRELOAD_LINES_VARIABLE "OPAL_MEMHOOKS_RUN_LINES"

#define PRELOAD_MIN_SIZE 8192 /* by default, the least that MPI is taken to register */

/* In the library: starts the trace, if it has not started. False if omh run did not ask for one. */
bool preload_start(void);

#endif
