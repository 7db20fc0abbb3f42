/*
 * The table of MPI calls that move data, and the wrappers that are generated from it. They hand
 * each buffer to the observer, and are linked into the libraries of omh run and omh check alike.
 */
#include "persistent.h"
#include "shapes.h"
#include "wrap.h"

#define MPI_FAILURE 16 /* in no ABI a success */

/* What a call's last argument is, and so how long its buffers are in use. */
enum form {
	BLOCKING,
	REQUEST,	   /* where a request is stored */
	PERSISTENT,	   /* likewise, but nothing moves until it is started */
	ONE_SIDED,	   /* a window */
	ONE_SIDED_REQUEST, /* as REQUEST, with the window before it */
	NEW_WINDOW,	   /* where a window is stored */
	ATTACHING,	   /* here the window is the first argument */
};

struct row {
	const char *name;
	shape *shape;
	unsigned flags;
	enum form form;
	size_t count;
};

OMH_TLS unsigned wrap_depth;

static int fail(void)
{
	return MPI_FAILURE;
}

void *wrap_next(void *_Atomic *next, const char *name)
{
	void *function = atomic_load(next);

	if (function)
		return function;
	observe_start();
	function = mpi_abi_find(name);
	if (!function) {
		omh_warn(name, "the program calls it, but has loaded no library that has it");
		return (void *)fail;
	}
	atomic_store(next, function);
	return function;
}

static bool counts(int error)
{
	return !wrap_depth && !error && mpi_abi();
}

static void describe(const struct row *row, const word *a, int error, const void *return_address)
{
	struct made_call made = {
		{ row->name, return_address, UNTIL_RETURN, 0, 0 }, a, row->flags, observe_buffer
	};
	const word last = a[row->count - 1];

	if (!counts(error))
		return;
	if (row->form == ONE_SIDED_REQUEST)
		made.call.window = a[row->count - 2] & mpi_abi()->handle_mask;
	if (row->form == REQUEST || row->form == PERSISTENT || row->form == ONE_SIDED_REQUEST) {
		made.call.until = UNTIL_COMPLETE;
		made.call.handle = mpi_abi_handle(last, 0);
	} else if (row->form == ONE_SIDED) {
		made.call.until = UNTIL_FLUSH;
		made.call.handle = last & mpi_abi()->handle_mask;
	} else if (row->form != BLOCKING) {
		made.call.until = UNTIL_FREE;
		made.call.handle = row->form == NEW_WINDOW ? mpi_abi_handle(last, 0)
							   : a[0] & mpi_abi()->handle_mask;
	}
	if (row->form == PERSISTENT) {
		/* MPI reuses handles, so this also bounds what freed requests leave behind. */
		persistent_forget(made.call.handle);
		made.found = persistent_add;
	}
	row->shape(&made);
}

static void start(const char *name, word requests, int count, int error, const void *return_address)
{
	for (int i = 0; counts(error) && i < count; i++)
		persistent_start(&(struct mpi_call){ name, return_address, UNTIL_COMPLETE,
						     mpi_abi_handle(requests, i), 0 });
}

static void starting(void)
{
	mpi_note_init();
	wrap_unbind_missing();
}

#define CALLER __builtin_return_address(0)
#define ROW(name, count, form, shape, flags)                                                       \
	static const struct row row_##name = { #name, shape_##shape, flags, form, count };         \
	WRAP(name, count, , describe(&row_##name, a, error, CALLER))
/* A call, and its twin for large counts. */
#define CALL(name, count, form, shape, flags)                                                      \
	ROW(MPI_##name, count, form, shape, flags)                                                 \
	ROW(MPI_##name##_c, count, form, shape, (flags) | LARGE)
#define SEND(name, nonblocking)                                                                    \
	CALL(name, 6, BLOCKING, message, 0)                                                        \
	CALL(nonblocking, 7, REQUEST, message, 0)                                                  \
	CALL(name##_init, 7, PERSISTENT, message, 0)
/* Open MPI 4 has the persistent one as an extension. */
#define COLLECTIVE(name, count, nonblocking, count_1, count_2, shape, flags)                       \
	CALL(name, count, BLOCKING, shape, flags)                                                  \
	CALL(nonblocking, count_1, REQUEST, shape, flags)                                          \
	CALL(name##_init, count_2, PERSISTENT, shape, flags)                                       \
	ROW(MPIX_##name##_init, count_2, PERSISTENT, shape, flags)
#define ACCESS(name, count, with_request, count_1, shape, flags)                                   \
	CALL(name, count, ONE_SIDED, shape, flags)                                                 \
	CALL(with_request, count_1, ONE_SIDED_REQUEST, shape, flags)
/* MPICH's extensions, whose buffers are used when a device's queue gets to them. */
#define UNSEEN_ONE(name, count) WRAP(name, count, mpi_note_unseen("the program calls " #name), )
#define UNSEEN(name, count) UNSEEN_ONE(MPIX_##name, count) UNSEEN_ONE(MPIX_##name##_c, count)

/* clang-format off */
WRAP(MPI_Init, 2, starting(), )
WRAP(MPI_Init_thread, 4, starting(), )
WRAP(MPI_Session_init, 3, starting(), )
WRAP(MPI_Initialized, 1, wrap_unbind_missing(), ) /* what a library that is loaded late asks */
WRAP(MPI_Start, 1, , start("MPI_Start", a[0], 1, error, CALLER))
WRAP(MPI_Startall, 2, , start("MPI_Startall", a[1], (int)a[0], error, CALLER))

SEND(Send, Isend)
SEND(Bsend, Ibsend)
SEND(Rsend, Irsend)
SEND(Ssend, Issend)
CALL(Recv, 7, BLOCKING, message, RECEIVES)
CALL(Irecv, 7, REQUEST, message, RECEIVES)
CALL(Recv_init, 7, PERSISTENT, message, RECEIVES)
CALL(Mrecv, 5, BLOCKING, matched, 0)
CALL(Imrecv, 5, REQUEST, matched, 0)
CALL(Sendrecv, 12, BLOCKING, sendrecv, 0)
CALL(Isendrecv, 12, REQUEST, sendrecv, 0)
CALL(Sendrecv_replace, 9, BLOCKING, replace, 0)
CALL(Isendrecv_replace, 9, REQUEST, replace, 0)
CALL(Psend_init, 9, PERSISTENT, partitioned, 0)
CALL(Precv_init, 9, PERSISTENT, partitioned, RECEIVES)

COLLECTIVE(Bcast, 5, Ibcast, 6, 7, bcast, 0)
COLLECTIVE(Gather, 8, Igather, 9, 10, gather, 0)
COLLECTIVE(Gatherv, 9, Igatherv, 10, 11, gather, VECTOR)
COLLECTIVE(Scatter, 8, Iscatter, 9, 10, scatter, 0)
COLLECTIVE(Scatterv, 9, Iscatterv, 10, 11, scatter, VECTOR)
COLLECTIVE(Allgather, 7, Iallgather, 8, 9, exchange, GATHERS)
COLLECTIVE(Allgatherv, 8, Iallgatherv, 9, 10, exchange, GATHERS | VECTOR)
COLLECTIVE(Alltoall, 7, Ialltoall, 8, 9, exchange, 0)
COLLECTIVE(Alltoallv, 9, Ialltoallv, 10, 11, exchange, VECTOR)
COLLECTIVE(Alltoallw, 9, Ialltoallw, 10, 11, exchange, TYPED)
COLLECTIVE(Neighbor_allgather, 7, Ineighbor_allgather, 8, 9, exchange, NEIGHBOURS | GATHERS)
COLLECTIVE(Neighbor_allgatherv, 8, Ineighbor_allgatherv, 9, 10, exchange, NEIGHBOURS | GATHERS | VECTOR)
COLLECTIVE(Neighbor_alltoall, 7, Ineighbor_alltoall, 8, 9, exchange, NEIGHBOURS)
COLLECTIVE(Neighbor_alltoallv, 9, Ineighbor_alltoallv, 10, 11, exchange, NEIGHBOURS | VECTOR)
COLLECTIVE(Neighbor_alltoallw, 9, Ineighbor_alltoallw, 10, 11, exchange, NEIGHBOURS | TYPED)
COLLECTIVE(Reduce, 7, Ireduce, 8, 9, reduce, 0)
COLLECTIVE(Allreduce, 6, Iallreduce, 7, 8, allreduce, 0)
COLLECTIVE(Scan, 6, Iscan, 7, 8, allreduce, 0)
COLLECTIVE(Exscan, 6, Iexscan, 7, 8, exscan, 0)
COLLECTIVE(Reduce_scatter, 6, Ireduce_scatter, 7, 8, reduce_scatter, 0)
COLLECTIVE(Reduce_scatter_block, 6, Ireduce_scatter_block, 7, 8, reduce_block, 0)

CALL(Win_create, 6, NEW_WINDOW, create, 0)
CALL(Win_allocate, 6, NEW_WINDOW, allocate, 0)
ROW(MPI_Win_attach, 3, ATTACHING, attach, 0)
ACCESS(Put, 8, Rput, 9, message, 0)
ACCESS(Get, 8, Rget, 9, message, RECEIVES)
ACCESS(Accumulate, 9, Raccumulate, 10, message, 0)
ACCESS(Get_accumulate, 12, Rget_accumulate, 13, get_accumulate, 0)
ROW(MPI_Fetch_and_op, 7, ONE_SIDED, fetch_and_op, 0)
ROW(MPI_Compare_and_swap, 7, ONE_SIDED, compare_and_swap, 0)

UNSEEN(Send_enqueue, 6)
UNSEEN(Isend_enqueue, 7)
UNSEEN(Recv_enqueue, 7)
UNSEEN(Irecv_enqueue, 7)
UNSEEN(Allreduce_enqueue, 6)
UNSEEN(Stream_send, 8)
UNSEEN(Stream_isend, 9)
UNSEEN(Stream_recv, 9)
UNSEEN(Stream_irecv, 9)
/* clang-format on */
