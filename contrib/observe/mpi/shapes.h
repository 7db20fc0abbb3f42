/* The shapes of MPI's calls: which arguments are buffers on this rank, and how large they are. */
#ifndef OMH_SHAPES_H
#define OMH_SHAPES_H

#include "call.h"
#include "mpi_abi.h"

enum {
	/* How a collective gives a block for each peer; by default as buffer, count, type. */
	VECTOR = 1u << 0, /* buffer, counts, displacements in elements, type */
	TYPED = 1u << 1,  /* buffer, counts, displacements in bytes, types */

	GATHERS = 1u << 2,    /* one plain block goes to every peer */
	NEIGHBOURS = 1u << 3, /* the peers are those of the communicator's topology */
	RECEIVES = 1u << 4,   /* of a call with one buffer */
	LARGE = 1u << 5,      /* counts and displacements have 64 bits */
};

/* A call that has succeeded, so that its handles are known to be valid. */
struct made_call {
	struct mpi_call call;
	const word *a; /* its arguments */
	unsigned flags;
	mpi_buffer_fn *found;
};

/* Calls found for each buffer. An argument that MPI ignores is never looked at. */
typedef void shape(const struct made_call *made);

shape shape_message, shape_matched, shape_partitioned, shape_sendrecv, shape_replace;
shape shape_attached, shape_attached_to;
shape shape_bcast, shape_gather, shape_scatter, shape_exchange;
shape shape_reduce, shape_allreduce, shape_exscan, shape_reduce_scatter, shape_reduce_block;
shape shape_create, shape_allocate, shape_attach;
shape shape_get_accumulate, shape_fetch_and_op, shape_compare_and_swap;
shape shape_file, shape_file_at;

#endif
