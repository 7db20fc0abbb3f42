/* Between omh run and the library that it preloads. */
#ifndef OMH_PRELOAD_H
#define OMH_PRELOAD_H

#define PRELOAD_LIBRARY "libopal_memhooks_run.so"
/* Holds the pid of the process that omh run became. */
#define PRELOAD_PID_VARIABLE "OPAL_MEMHOOKS_RUN_PID"
/* These hold the options of omh run, as numbers. */
#define PRELOAD_MIN_SIZE_VARIABLE "OPAL_MEMHOOKS_RUN_MIN_SIZE"
#define PRELOAD_LINES_VARIABLE "OPAL_MEMHOOKS_RUN_LINES"

#define PRELOAD_MIN_SIZE 8192 /* by default, the least that MPI is taken to register */

/* In the library: starts the trace, if it has not started. */
void preload_start(void);

#endif
