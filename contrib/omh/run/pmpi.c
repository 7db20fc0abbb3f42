/*
 * Wrappers of the MPI calls that move data, which trace the buffers of each call that succeeds.
 * Only then are its handles known to be valid. An argument that MPI ignores is never looked at.
 */
#include <stddef.h>

#include "base/trace.h"
#include "component.h"
#include "mpi_abi.h"
#include "preload.h"

#define READ 0u
#define WRITE OMH_ACCESS_LOCAL_WRITE
#define EXPOSE (WRITE | OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ | OMH_ACCESS_REMOTE_ATOMIC)

/* ---- From counts and datatypes to bytes ---- */

struct span {
	intptr_t low, high; /* offsets from the buffer; empty if equal */
};

/* Widens the span by count elements, which start skip elements and offset bytes in. */
static void cover(struct span *span, intptr_t count, word type, intptr_t skip, intptr_t offset)
{
	intptr_t lower, extent, size, low, high;

	if (count <= 0 || mpi_abi()->type_extent(type, &lower, &extent) ||
	    mpi_abi()->type_true_extent(type, &lower, &size) || size <= 0)
		return;
	/* An extent may be negative. */
	low = offset + lower + extent * (extent < 0 ? skip + count - 1 : skip);
	high = offset + lower + extent * (extent < 0 ? skip : skip + count - 1) + size;
	if (span->low == span->high)
		*span = (struct span){ low, high };
	span->low = low < span->low ? low : span->low;
	span->high = high > span->high ? high : span->high;
}

static void trace_span(word buffer, struct span span, unsigned access)
{
	omh_trace(OMH_TRACE_BUFFER, buffer + (word)span.low, (size_t)(span.high - span.low),
		  access);
}

static bool in_place(word buffer)
{
	return buffer == mpi_abi()->in_place;
}

static void elements(word buffer, intptr_t count, word type, unsigned access)
{
	struct span span = { 0 };

	if (!in_place(buffer))
		cover(&span, count, type, 0, 0);
	trace_span(buffer, span, access);
}

/* The three ways to give a buffer that has a block for each of some peers. */
enum layout {
	PLAIN = 3,	     /* buffer, count, type; the value is the number of arguments */
	VECTOR = 4,	     /* buffer, counts, displacements in elements, type */
	TYPED = 4 + 8,	     /* buffer, counts, displacements in bytes, types */
	TYPED_LONG = 4 + 16, /* likewise, with displacements of type MPI_Aint */
};
#define ARGUMENTS(layout) ((layout)&7)

static void blocks(const word *a, enum layout layout, int peers, unsigned access)
{
	const int *counts = (const int *)a[1], *places = (const int *)a[2];
	struct span span = { 0 };

	if (in_place(a[0]))
		return;
	if (layout == PLAIN)
		cover(&span, (intptr_t)peers * (int)a[1], a[2], 0, 0);
	for (int i = 0; layout == VECTOR && i < peers; i++)
		cover(&span, counts[i], a[3], places[i], 0);
	for (int i = 0; layout > VECTOR && i < peers; i++)
		cover(&span, counts[i],
		      mpi_abi()->handle_mask == UINT32_MAX ? ((const uint32_t *)a[3])[i]
							   : ((const word *)a[3])[i],
		      0, layout == TYPED ? places[i] : ((const intptr_t *)a[2])[i]);
	trace_span(a[0], span, access);
}

/* ---- Who takes part ---- */

static int ask(int (*query)(word comm, int *answer), word comm)
{
	int answer = 0;

	query(comm, &answer);
	return answer;
}

static int peers(word comm)
{
	const struct mpi_abi *mpi = mpi_abi();

	return ask(ask(mpi->comm_is_inter, comm) ? mpi->comm_remote_size : mpi->comm_size, comm);
}

static bool is_root(word root, word comm)
{
	if (ask(mpi_abi()->comm_is_inter, comm))
		return (int)root == mpi_abi()->root;
	return (int)root == ask(mpi_abi()->comm_rank, comm);
}

/* False for MPI_PROC_NULL and MPI_ROOT. */
static bool is_rank(word rank)
{
	return (int)rank != mpi_abi()->proc_null && (int)rank != mpi_abi()->root;
}

/* ---- The shapes of calls; a is the arguments from the first buffer on ---- */

/* buffer, count, type */
static void message(const word *a, word peer, unsigned access)
{
	if (is_rank(peer))
		blocks(a, PLAIN, 1, access);
}

static void send_receive(const word *a)
{
	message(a, a[3], READ);
	message(a + 5, a[8], WRITE);
}

static void broadcast(const word *a)
{
	if (is_root(a[3], a[4]))
		blocks(a, PLAIN, 1, READ);
	else
		message(a, a[3], WRITE);
}

static void gather(const word *a, enum layout layout)
{
	const word *root = a + PLAIN + ARGUMENTS(layout);

	message(a, root[0], READ);
	if (is_root(root[0], root[1]))
		blocks(a + PLAIN, layout, peers(root[1]), WRITE);
}

static void scatter(const word *a, enum layout layout)
{
	const word *root = a + PLAIN + ARGUMENTS(layout);

	if (is_root(root[0], root[1]))
		blocks(a, layout, peers(root[1]), READ);
	message(a + ARGUMENTS(layout), root[0], WRITE);
}

enum pattern {
	GATHERS = 1u << 0,    /* one plain block goes to every peer */
	NEIGHBOURS = 1u << 1, /* the peers are those of the communicator's topology */
};

static void exchange(const word *a, enum layout layout, unsigned pattern)
{
	const struct mpi_abi *mpi = mpi_abi();
	enum layout sent = pattern & GATHERS ? PLAIN : layout;
	word comm = a[ARGUMENTS(sent) + ARGUMENTS(layout)];
	int in = 0, out = 0, weighted;

	if (!(pattern & NEIGHBOURS))
		in = out = peers(comm);
	else if (ask(mpi->topology, comm) == mpi->cartesian)
		in = out = 2 * ask(mpi->cartesian_dimensions, comm);
	else if (ask(mpi->topology, comm) != mpi->graph)
		mpi->distributed_degrees(comm, &in, &out, &weighted);
	else if (!mpi->graph_degree(comm, ask(mpi->comm_rank, comm), &in))
		out = in;
	blocks(a, sent, pattern & GATHERS ? out > 0 : out, READ);
	blocks(a + ARGUMENTS(sent), layout, in, WRITE);
}

/* send buffer, receive buffer, a count or counts, type. In place, the second holds the input. */
static void reduction(const word *a, intptr_t sent, intptr_t received)
{
	elements(a[0], sent, a[3], READ);
	elements(a[1], in_place(a[0]) ? sent : received, a[3], WRITE);
}

static void reduce(const word *a)
{
	reduction(a, is_rank(a[5]) ? (int)a[2] : 0, is_root(a[5], a[6]) ? (int)a[2] : 0);
}

static void exclusive_scan(const word *a)
{
	reduction(a, (int)a[2], ask(mpi_abi()->comm_rank, a[5]) ? (int)a[2] : 0);
}

static void reduce_scatter(const word *a)
{
	const int *counts = (const int *)a[2];
	intptr_t total = 0;

	for (int i = ask(mpi_abi()->comm_size, a[5]); i--;)
		total += counts[i];
	reduction(a, total, counts[ask(mpi_abi()->comm_rank, a[5])]);
}

static void reduce_scatter_block(const word *a)
{
	reduction(a, (intptr_t)ask(mpi_abi()->comm_size, a[5]) * (int)a[2], (int)a[2]);
}

static bool reads_origin(word operation)
{
	return (operation & mpi_abi()->handle_mask) != mpi_abi()->no_op;
}

static void get_accumulate(const word *a)
{
	if (reads_origin(a[10]))
		message(a, a[6], READ);
	message(a + 3, a[6], WRITE);
}

static void fetch_and_op(const word *a)
{
	elements(a[0], is_rank(a[3]) && reads_origin(a[5]), a[2], READ);
	elements(a[1], is_rank(a[3]), a[2], WRITE);
}

static void compare_and_swap(const word *a)
{
	for (int i = 0; i < 3; i++)
		elements(a[i], is_rank(a[4]), a[3], i == 2 ? WRITE : READ);
}

static void window(word base, word size)
{
	omh_trace(OMH_TRACE_BUFFER, base, size, EXPOSE);
}

/* ---- The wrappers ---- */

#define LIST_2(t) t a0, t a1
#define LIST_3(t) LIST_2(t), t a2
#define LIST_4(t) LIST_3(t), t a3
#define LIST_5(t) LIST_4(t), t a4
#define LIST_6(t) LIST_5(t), t a5
#define LIST_7(t) LIST_6(t), t a6
#define LIST_8(t) LIST_7(t), t a7
#define LIST_9(t) LIST_8(t), t a8
#define LIST_10(t) LIST_9(t), t a9
#define LIST_11(t) LIST_10(t), t a10
#define LIST_12(t) LIST_11(t), t a11
#define LIST_13(t) LIST_12(t), t a12

#define MPI_FAILURE 16 /* in no ABI a success */

static void *find_next(void *_Atomic *next, const char *name)
{
	void *function = atomic_load(next);

	if (function)
		return function;
	preload_start();
	function = mpi_abi_find(name);
	if (!function)
		omh_warn(name, "the program calls it, but has loaded no library that has it");
	atomic_store(next, function);
	return function;
}

/* One call can pass through both of its names, by way of another profiling library. */
static OMH_TLS unsigned depth;

#define DEFINE(name, count, record)                                                                \
	int name(LIST_##count(word))                                                               \
	{                                                                                          \
		static void *_Atomic next;                                                         \
		int (*call)(LIST_##count(word)) = find_next(&next, #name);                         \
		const word a[] = { LIST_##count() };                                               \
		int error;                                                                         \
                                                                                                   \
		depth++;                                                                           \
		error = call ? call(LIST_##count()) : MPI_FAILURE;                                 \
		if (!--depth && !error && mpi_abi())                                               \
			(record);                                                                  \
		return error;                                                                      \
	}
/* Fortran's bindings call the PMPI_ name. */
#define WRAP(name, count, record)                                                                  \
	DEFINE(MPI_##name, count, record) DEFINE(PMPI_##name, count, record)
/* A call, and its twin that takes a request too. */
#define TWINS(name, count, twin, twin_count, record)                                               \
	WRAP(name, count, record) WRAP(twin, twin_count, record)

/* clang-format off */
WRAP(Init, 2, (void)a)
WRAP(Init_thread, 4, (void)a)

TWINS(Send, 6, Isend, 7, message(a, a[3], READ))
TWINS(Bsend, 6, Ibsend, 7, message(a, a[3], READ))
TWINS(Rsend, 6, Irsend, 7, message(a, a[3], READ))
TWINS(Ssend, 6, Issend, 7, message(a, a[3], READ))
TWINS(Recv, 7, Irecv, 7, message(a, a[3], WRITE))
TWINS(Mrecv, 5, Imrecv, 5, blocks(a, PLAIN, 1, WRITE))
WRAP(Sendrecv, 12, send_receive(a))
WRAP(Sendrecv_replace, 9, message(a, is_rank(a[3]) ? a[3] : a[5], WRITE))
WRAP(Send_init, 7, message(a, a[3], READ))
WRAP(Bsend_init, 7, message(a, a[3], READ))
WRAP(Rsend_init, 7, message(a, a[3], READ))
WRAP(Ssend_init, 7, message(a, a[3], READ))
WRAP(Recv_init, 7, message(a, a[3], WRITE))

TWINS(Bcast, 5, Ibcast, 6, broadcast(a))
TWINS(Gather, 8, Igather, 9, gather(a, PLAIN))
TWINS(Gatherv, 9, Igatherv, 10, gather(a, VECTOR))
TWINS(Scatter, 8, Iscatter, 9, scatter(a, PLAIN))
TWINS(Scatterv, 9, Iscatterv, 10, scatter(a, VECTOR))
TWINS(Allgather, 7, Iallgather, 8, exchange(a, PLAIN, GATHERS))
TWINS(Allgatherv, 8, Iallgatherv, 9, exchange(a, VECTOR, GATHERS))
TWINS(Alltoall, 7, Ialltoall, 8, exchange(a, PLAIN, 0))
TWINS(Alltoallv, 9, Ialltoallv, 10, exchange(a, VECTOR, 0))
TWINS(Alltoallw, 9, Ialltoallw, 10, exchange(a, TYPED, 0))
TWINS(Neighbor_allgather, 7, Ineighbor_allgather, 8, exchange(a, PLAIN, NEIGHBOURS | GATHERS))
TWINS(Neighbor_allgatherv, 8, Ineighbor_allgatherv, 9, exchange(a, VECTOR, NEIGHBOURS | GATHERS))
TWINS(Neighbor_alltoall, 7, Ineighbor_alltoall, 8, exchange(a, PLAIN, NEIGHBOURS))
TWINS(Neighbor_alltoallv, 9, Ineighbor_alltoallv, 10, exchange(a, VECTOR, NEIGHBOURS))
TWINS(Neighbor_alltoallw, 9, Ineighbor_alltoallw, 10, exchange(a, TYPED_LONG, NEIGHBOURS))
TWINS(Reduce, 7, Ireduce, 8, reduce(a))
TWINS(Allreduce, 6, Iallreduce, 7, reduction(a, (int)a[2], (int)a[2]))
TWINS(Scan, 6, Iscan, 7, reduction(a, (int)a[2], (int)a[2]))
TWINS(Exscan, 6, Iexscan, 7, exclusive_scan(a))
TWINS(Reduce_scatter, 6, Ireduce_scatter, 7, reduce_scatter(a))
TWINS(Reduce_scatter_block, 6, Ireduce_scatter_block, 7, reduce_scatter_block(a))

WRAP(Win_create, 6, window(a[0], a[1]))
WRAP(Win_allocate, 6, window(*(const word *)a[4], a[0]))
WRAP(Win_attach, 3, window(a[1], a[2]))
TWINS(Put, 8, Rput, 9, message(a, a[3], READ))
TWINS(Get, 8, Rget, 9, message(a, a[3], WRITE))
TWINS(Accumulate, 9, Raccumulate, 10, message(a, a[3], READ))
TWINS(Get_accumulate, 12, Rget_accumulate, 13, get_accumulate(a))
WRAP(Fetch_and_op, 7, fetch_and_op(a))
WRAP(Compare_and_swap, 7, compare_and_swap(a))
/* clang-format on */
