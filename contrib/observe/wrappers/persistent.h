/* The buffers of persistent requests, kept from their creation for each start. Thread-safe. */
#ifndef OMH_PERSISTENT_H
#define OMH_PERSISTENT_H

#include "contrib/observe/mpi/call.h"

mpi_buffer_fn persistent_add;
/* Calls found for each buffer of the call's request, oldest first. */
void persistent_start(const struct mpi_call *call, mpi_buffer_fn *found);
void persistent_forget(uintptr_t request);

#endif
