/* The buffers of persistent requests, kept from their creation for each start. Thread-safe. */
#ifndef OMH_PERSISTENT_H
#define OMH_PERSISTENT_H

#include "observer.h"

void persistent_add(const struct mpi_call *call, const struct mpi_buffer *buffer);
/* Hands the observer the buffers of the call's request. */
void persistent_start(const struct mpi_call *call);
void persistent_forget(uintptr_t request);

#endif
