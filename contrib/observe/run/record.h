/* What omh run writes to the trace. In a process that it did not start, none of this does anything.
 */
#ifndef OMH_RECORD_H
#define OMH_RECORD_H

#include "contrib/observe/mpi/call.h"

/* At each of the program's MPI calls, before the rest. */
void record_start(void);
mpi_buffer_fn record_buffer;
void record_spawned(void);

#endif
