/* What the wrappers tell the checker. In a process that omh check did not start, it does nothing.
 */
#ifndef OMH_CHECK_CHECKER_H
#define OMH_CHECK_CHECKER_H

#include "contrib/observe/mpi/call.h"

/* At each of the program's calls of MPI or verbs, before the rest. */
void checker_start(void);
mpi_buffer_fn checker_buffer;

/* After MPI_Init or MPI_Session_init, and after the call that matches it. */
void checker_mpi_started(void);
void checker_mpi_ended(void);
void checker_spawned(unsigned children);

#endif
