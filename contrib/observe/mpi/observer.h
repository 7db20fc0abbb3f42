/*
 * Between the MPI wrappers and the library that is linked with them: omh run's, which writes a
 * trace, or omh check's. The wrappers call observe_*, in whichever thread called MPI.
 */
#ifndef OMH_OBSERVER_H
#define OMH_OBSERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How long MPI may use the buffers of a call. */
enum mpi_until {
	UNTIL_RETURN,
	UNTIL_COMPLETE, /* the handle is a request */
	UNTIL_FLUSH,	/* the handle is a window, which must be synchronised */
	UNTIL_FREE,	/* the handle is a window, whose memory this is */
};

struct mpi_call {
	const char *name;	    /* such as "MPI_Isend_c" */
	const void *return_address; /* see site_of_call() */
	enum mpi_until until;
	uintptr_t handle;
	uintptr_t window; /* of MPI_Rput and its kin, which a flush completes too; else 0 */
};

struct mpi_buffer {
	uintptr_t start; /* of the first byte that the datatype touches */
	size_t bytes;	 /* that MPI moves; never 0 */
	size_t span;	 /* to the last byte; above bytes if there are gaps, so that MPI packs it */
	unsigned access; /* OMH_ACCESS_*: none if sent, LOCAL_WRITE if received, all if a window */
};

/* Before each wrapped function's first call. */
void observe_start(void);
/* After a call that succeeded. A persistent request's buffers come with each MPI_Start. */
void observe_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer);

/* From the wrappers, best asked at the end: NULL, or a clause on why calls went unseen. */
const char *mpi_unseen(void);

#endif
