/* The table of MPI calls that move data, and the wrappers that are generated from it. */
#include "contrib/observe/mpi/shapes.h"
#include "persistent.h"
#include "unique.h"
#include "wrap.h"

/* Where a call has its handle, and so how long its buffers are in use. */
enum form {
	BLOCKING,
	REQUEST,	   /* the last argument is where a request is stored */
	PERSISTENT,	   /* likewise, but nothing moves until it is started */
	ONE_SIDED,	   /* the last is a window */
	ONE_SIDED_REQUEST, /* as REQUEST, with the window before it */
	NEW_WINDOW,	   /* the last is where a window is stored */
	NEW_MEMORY,	   /* likewise, and MPI allocates its memory */
	EXPOSING,	   /* the first is a window */
	SPLIT,		   /* the first is a file */
	ATTACHING,	   /* the first of three is a communicator or a session */
};

struct row {
	const char *name;
	shape *shape;
	unsigned flags;
	enum form form;
	size_t count;
	size_t target; /* which argument is the target's rank, in a one-sided call */
	enum mpi_path path;
};

static void find_handle(struct mpi_call *call, const struct row *row, const word *a)
{
	const word last = a[row->count - 1], mask = mpi_abi()->handle_mask;

	switch (row->form) {
	case BLOCKING:
		break;
	case REQUEST:
	case PERSISTENT:
	case ONE_SIDED_REQUEST:
		call->until = UNTIL_COMPLETE;
		call->handle = mpi_abi_handle(last, 0);
		call->window = row->form == ONE_SIDED_REQUEST ? a[row->count - 2] & mask : 0;
		break;
	case ONE_SIDED:
		call->until = UNTIL_FLUSH;
		call->handle = last & mask;
		break;
	case NEW_WINDOW:
	case NEW_MEMORY:
		call->until = row->form == NEW_WINDOW ? UNTIL_FREE : UNTIL_DEALLOCATE;
		call->handle = mpi_abi_handle(last, 0);
		break;
	case EXPOSING:
		call->until = UNTIL_FREE;
		call->handle = a[0] & mask;
		break;
	case SPLIT:
		call->until = UNTIL_END;
		call->handle = a[0]; /* a file is a pointer in every ABI */
		break;
	case ATTACHING:
		call->until = UNTIL_DETACH;
		call->handle = row->count == 3 ? a[0] & mask : 0;
		break;
	}
}

static void describe(const struct row *row, const word *a, int error, struct caller caller)
{
	struct made_call made = { .call = { .name = row->name,
					    .return_address = caller.address,
					    .path = row->path,
					    .target = row->target ? (unsigned)a[row->target] : 0 },
				  .a = a,
				  .flags = row->flags,
				  .found =
					  row->form == PERSISTENT ? persistent_add : wrap_observe };

	if (error || !wrap_is_programs(caller) || !mpi_abi())
		return;
	if (row->form == REQUEST || row->form == ONE_SIDED_REQUEST)
		unique_make(a[row->count - 1]);
	find_handle(&made.call, row, a);
	if (row->form == PERSISTENT)
		persistent_forget(made.call.handle);
	row->shape(&made);
}

static void start(const char *name, word requests, int count, int error, struct caller caller)
{
	if (error || !wrap_is_programs(caller) || !mpi_abi())
		return;
	for (int i = 0; i < count; i++)
		persistent_start(&(struct mpi_call){ .name = name,
						     .return_address = caller.address,
						     .until = UNTIL_COMPLETE,
						     .handle = mpi_abi_handle(requests, i) },
				 wrap_observe);
}

#define FULL_ROW(name, count, form, shape, flags, target, path)                                    \
	static const struct row row_##name = { #name, shape_##shape, flags, form,                  \
					       count, target,	     path };                       \
	WRAP(name, count, , describe(&row_##name, a, error, caller))
/* A call, and its twin for large counts. */
#define FULL_CALL(name, count, form, shape, flags, target, path)                                   \
	FULL_ROW(MPI_##name, count, form, shape, flags, target, path)                              \
	FULL_ROW(MPI_##name##_c, count, form, shape, (flags) | LARGE, target, path)
#define ROW(name, count, form, shape, flags)                                                       \
	FULL_ROW(name, count, form, shape, flags, 0, PATH_NETWORK)
#define CALL(name, count, form, shape, flags)                                                      \
	FULL_CALL(name, count, form, shape, flags, 0, PATH_NETWORK)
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
#define ACCESS(name, count, with_request, count_1, shape, flags, target)                           \
	FULL_CALL(name, count, ONE_SIDED, shape, flags, target, PATH_NETWORK)                      \
	FULL_CALL(with_request, count_1, ONE_SIDED_REQUEST, shape, flags, target, PATH_NETWORK)
/* A read and its write. */
#define IO(before, after, count, form, shape, path)                                                \
	FULL_CALL(File_##before##read##after, count, form, shape, RECEIVES, 0, path)               \
	FULL_CALL(File_##before##write##after, count, form, shape, 0, 0, path)
/* MPICH's extensions, whose buffers are used when a device's queue gets to them. */
#define UNSEEN_ONE(name, count) WRAP(name, count, mpi_note_unseen("the program calls " #name), )
#define UNSEEN(name, count) UNSEEN_ONE(MPIX_##name, count) UNSEEN_ONE(MPIX_##name##_c, count)

/* clang-format off */
WRAP(MPI_Start, 1, , start("MPI_Start", a[0], 1, error, caller))
WRAP(MPI_Startall, 2, , start("MPI_Startall", a[1], (int)a[0], error, caller))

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
CALL(Buffer_attach, 2, ATTACHING, attached, 0)
CALL(Comm_attach_buffer, 3, ATTACHING, attached_to, 0)
CALL(Session_attach_buffer, 3, ATTACHING, attached_to, 0)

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
CALL(Win_allocate, 6, NEW_MEMORY, allocate, 0)
CALL(Win_allocate_shared, 6, NEW_MEMORY, allocate, 0)
ROW(MPI_Win_attach, 3, EXPOSING, attach, 0)
ACCESS(Put, 8, Rput, 9, message, 0, 3)
ACCESS(Get, 8, Rget, 9, message, RECEIVES, 3)
ACCESS(Accumulate, 9, Raccumulate, 10, message, 0, 3)
ACCESS(Get_accumulate, 12, Rget_accumulate, 13, get_accumulate, 0, 6)
FULL_ROW(MPI_Fetch_and_op, 7, ONE_SIDED, fetch_and_op, 0, 3, PATH_NETWORK)
FULL_ROW(MPI_Compare_and_swap, 7, ONE_SIDED, compare_and_swap, 0, 4, PATH_NETWORK)

IO(, , 5, BLOCKING, file, PATH_FILE)
IO(, _shared, 5, BLOCKING, file, PATH_FILE)
IO(, _at, 6, BLOCKING, file_at, PATH_FILE)
IO(i, , 5, REQUEST, file, PATH_FILE)
IO(i, _shared, 5, REQUEST, file, PATH_FILE)
IO(i, _at, 6, REQUEST, file_at, PATH_FILE)
IO(, _all, 5, BLOCKING, file, PATH_FILE_AND_PEERS)
IO(, _ordered, 5, BLOCKING, file, PATH_FILE_AND_PEERS)
IO(, _at_all, 6, BLOCKING, file_at, PATH_FILE_AND_PEERS)
IO(i, _all, 5, REQUEST, file, PATH_FILE_AND_PEERS)
IO(i, _at_all, 6, REQUEST, file_at, PATH_FILE_AND_PEERS)
IO(, _all_begin, 4, SPLIT, file, PATH_FILE_AND_PEERS)
IO(, _ordered_begin, 4, SPLIT, file, PATH_FILE_AND_PEERS)
IO(, _at_all_begin, 5, SPLIT, file_at, PATH_FILE_AND_PEERS)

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
