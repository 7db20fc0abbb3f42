/* The buffers that MPI may be using now. */
#ifndef OMH_CHECK_BUSY_H
#define OMH_CHECK_BUSY_H

#include "contrib/observe/mpi/call.h"
#include "state.h"

#define BUSY_ANY UINTPTR_MAX

void busy_add(const struct mpi_call *call, const struct use *use);

/*
 * Taken before a call that may end some uses, so that it ends none that began later: meanwhile a
 * callback or another thread may be given the same handle. 0 if nothing is busy. Takes no lock.
 */
uint64_t busy_moment(void);
/* Ends what had been added with this handle by that moment, and says whether there was any. The key
 * is BUSY_ANY, a target's rank for UNTIL_FLUSH, or where the memory starts for UNTIL_FREE. */
bool busy_end(enum mpi_until until, uintptr_t handle, uintptr_t key, uint64_t moment);
bool busy_end_all(void);
bool busy_has_request(uintptr_t handle);

/* A block that this call of the allocator ends; or with NULL, pages, in a release callback. */
void busy_released(uintptr_t start, uintptr_t end, const char *allocator_call);
/* ... of a release that no hook saw, and so is described already. */
void busy_released_as(const struct release *release);
/* MPI has taken back the memory that it allocated for this window, if there is any. */
void busy_deallocated(uintptr_t window, uint64_t moment);

#endif
