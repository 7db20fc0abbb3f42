/* An MPI call and its buffers, as the wrappers hand them to omh run's recorder and to the checker.
 */
#ifndef OMH_MPI_CALL_H
#define OMH_MPI_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How long the standard lets MPI use the buffers of a call, and so what the call's handle is. */
enum mpi_until {
	UNTIL_RETURN,
	UNTIL_COMPLETE,	  /* a request */
	UNTIL_FLUSH,	  /* a window, which must be synchronised with the call's target */
	UNTIL_FREE,	  /* a window, which exposes this memory of the program's */
	UNTIL_DEALLOCATE, /* a window, whose memory this is, and goes with it */
	UNTIL_END,	  /* a file, with a split collective */
	UNTIL_DETACH,	  /* the communicator or session that has the buffer; 0 for the process */
	UNTIL_KINDS
};

enum mpi_path {
	PATH_NETWORK,
	PATH_FILE,	     /* independent I/O, which sends nothing */
	PATH_FILE_AND_PEERS, /* collective I/O, which may send the buffer to an aggregator */
};

struct mpi_call {
	const char *name;	    /* such as "MPI_Isend_c" */
	const void *return_address; /* see site_of_call() */
	enum mpi_until until;
	enum mpi_path path;
	uintptr_t handle;
	uintptr_t window; /* of MPI_Rput and its kin, which a flush completes too; else 0 */
	unsigned target;  /* the rank that a one-sided call reaches */
};

struct mpi_buffer {
	uintptr_t start; /* of the first byte that the datatype touches */
	size_t bytes;	 /* that MPI moves; never 0 */
	size_t span;	 /* to the last byte; above bytes if there are gaps, so that MPI packs it */
	unsigned access; /* OMH_ACCESS_*: none if sent, LOCAL_WRITE if received, all if a window */
};

/* Called in the program's thread, after a call that succeeded. */
typedef void mpi_buffer_fn(const struct mpi_call *call, const struct mpi_buffer *buffer);

#endif
