/*
 * Open MPI and MPICH give one and the same handle to all requests that complete at once, as short
 * sends do. A wait for one would then pass for a wait for all, and hide the commonest bug on the
 * smallest input.
 */
#ifndef OMH_UNIQUE_H
#define OMH_UNIQUE_H

#include "contrib/observe/mpi/mpi_abi.h"

/* If the new request that is stored there has the handle of one that the checker follows, and is
 * complete, puts a generalized request with the same status in its place. */
void unique_make(word pointer);

#endif
