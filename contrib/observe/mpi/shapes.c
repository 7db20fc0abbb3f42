/* From the arguments of an MPI call to its buffers, in bytes. Runs in the caller's thread. */
#include "shapes.h"

#include "opal_memhooks.h"

#define READ 0u
#define WRITE OMH_ACCESS_LOCAL_WRITE
#define EXPOSE (WRITE | OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ | OMH_ACCESS_REMOTE_ATOMIC)
#define PLAIN 0u
#define SENTINELS ((word)4096)

/* ---- From counts and datatypes to bytes ---- */

static intptr_t count_of(const struct made_call *made, word argument)
{
	return made->flags & LARGE ? (intptr_t)argument : (int)argument;
}

static intptr_t entry(word array, int i, bool is_large)
{
	return is_large ? ((const intptr_t *)array)[i] : ((const int *)array)[i];
}

/* count elements, which start skip elements in. It has no bytes if there are none. */
static struct mpi_buffer measure(word base, intptr_t count, word type, intptr_t skip)
{
	const struct mpi_abi *mpi = mpi_abi();
	intptr_t lower, extent, width, size, low, high;

	if (count <= 0 || mpi->type_size(type, &size) || size <= 0 ||
	    mpi->type_extent(type, &lower, &extent) || mpi->type_true_extent(type, &lower, &width))
		return (struct mpi_buffer){ 0 };
	/* An extent may be negative. */
	low = lower + extent * (extent < 0 ? skip + count - 1 : skip);
	high = lower + extent * (extent < 0 ? skip : skip + count - 1) + width;
	/* A type that is sent may name a byte twice. */
	size = size * count < high - low ? size * count : high - low;
	return (struct mpi_buffer){ base + (word)low, (size_t)size, (size_t)(high - low), 0 };
}

static void hand_over(const struct made_call *made, struct mpi_buffer buffer, unsigned access)
{
	buffer.access = access;
	if (buffer.bytes)
		made->found(&made->call, &buffer);
}

static bool in_place(word buffer)
{
	return buffer == mpi_abi()->in_place;
}

static void elements(const struct made_call *made, word base, intptr_t count, word type,
		     unsigned access)
{
	if (!in_place(base))
		hand_over(made, measure(base, count, type, 0), access);
}

static unsigned layout_of(const struct made_call *made)
{
	return made->flags & (VECTOR | TYPED);
}

static size_t arguments(unsigned layout)
{
	return layout == PLAIN ? 3 : 4;
}

static struct mpi_buffer block(const struct made_call *made, const word *a, unsigned layout, int i)
{
	const bool is_large = made->flags & LARGE;
	const intptr_t count = entry(a[1], i, is_large);

	if (layout == VECTOR)
		return measure(a[0], count, a[3], entry(a[2], i, is_large));
	return measure(a[0] + (word)entry(a[2], i, made->flags & (LARGE | NEIGHBOURS)), count,
		       mpi_abi_handle(a[3], i), 0);
}

/* Blocks that follow each other are one buffer. What lies between others is none of MPI's. */
static void blocks(const struct made_call *made, const word *a, unsigned layout, int peers,
		   unsigned access)
{
	struct mpi_buffer run = { 0 };

	if (layout == PLAIN) {
		elements(made, a[0], peers * count_of(made, a[1]), a[2], access);
		return;
	}
	for (int i = 0; !in_place(a[0]) && i < peers; i++) {
		const struct mpi_buffer next = block(made, a, layout, i);

		if (next.start == run.start + run.span) {
			run.bytes += next.bytes;
			run.span += next.span;
		} else if (next.bytes) {
			hand_over(made, run, access);
			run = next;
		}
	}
	hand_over(made, run, access);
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

/* ---- Between two ranks ---- */

/* a is buffer, count, type. */
static void message(const struct made_call *made, const word *a, word peer, unsigned access)
{
	if (is_rank(peer))
		blocks(made, a, PLAIN, 1, access);
}

void shape_message(const struct made_call *made)
{
	message(made, made->a, made->a[3], made->flags & RECEIVES ? WRITE : READ);
}

void shape_matched(const struct made_call *made)
{
	blocks(made, made->a, PLAIN, 1, WRITE);
}

void shape_partitioned(const struct made_call *made)
{
	const word *a = made->a;

	if (is_rank(a[4]))
		elements(made, a[0], (int)a[1] * count_of(made, a[2]), a[3],
			 made->flags & RECEIVES ? WRITE : READ);
}

void shape_sendrecv(const struct made_call *made)
{
	message(made, made->a, made->a[3], READ);
	message(made, made->a + 5, made->a[8], WRITE);
}

void shape_replace(const struct made_call *made)
{
	const word *a = made->a;

	message(made, a, is_rank(a[3]) ? a[3] : a[5], WRITE);
}

/* a is buffer, bytes. MPI_BUFFER_AUTOMATIC is a small number, of either sign, in every ABI. */
static void attached(const struct made_call *made, const word *a)
{
	const size_t bytes = (size_t)count_of(made, a[1]);

	if (a[0] + SENTINELS > 2 * SENTINELS)
		hand_over(made, (struct mpi_buffer){ a[0], bytes, bytes, 0 }, READ);
}

void shape_attached(const struct made_call *made)
{
	attached(made, made->a);
}

void shape_attached_to(const struct made_call *made)
{
	attached(made, made->a + 1);
}

/* ---- Collectives ---- */

void shape_bcast(const struct made_call *made)
{
	const word *a = made->a;

	if (is_root(a[3], a[4]))
		blocks(made, a, PLAIN, 1, READ);
	else
		message(made, a, a[3], WRITE);
}

void shape_gather(const struct made_call *made)
{
	const word *received = made->a + arguments(PLAIN);
	const word *root = received + arguments(layout_of(made));

	message(made, made->a, root[0], READ);
	if (is_root(root[0], root[1]))
		blocks(made, received, layout_of(made), peers(root[1]), WRITE);
}

void shape_scatter(const struct made_call *made)
{
	const word *received = made->a + arguments(layout_of(made));
	const word *root = received + arguments(PLAIN);

	if (is_root(root[0], root[1]))
		blocks(made, made->a, layout_of(made), peers(root[1]), READ);
	message(made, received, root[0], WRITE);
}

void shape_exchange(const struct made_call *made)
{
	const struct mpi_abi *mpi = mpi_abi();
	const unsigned layout = layout_of(made), sent = made->flags & GATHERS ? PLAIN : layout;
	const word comm = made->a[arguments(sent) + arguments(layout)];
	int in = 0, out = 0, weighted;

	if (!(made->flags & NEIGHBOURS))
		in = out = peers(comm);
	else if (ask(mpi->topology, comm) == mpi->cartesian)
		in = out = 2 * ask(mpi->cartesian_dimensions, comm);
	else if (ask(mpi->topology, comm) != mpi->graph)
		mpi->distributed_degrees(comm, &in, &out, &weighted);
	else if (!mpi->graph_degree(comm, ask(mpi->comm_rank, comm), &in))
		out = in;
	blocks(made, made->a, sent, made->flags & GATHERS ? out > 0 : out, READ);
	blocks(made, made->a + arguments(sent), layout, in, WRITE);
}

/* Send buffer, receive buffer, a count or counts, type. In place, the second holds the input. */
static void reduction(const struct made_call *made, intptr_t sent, intptr_t received)
{
	const word *a = made->a;

	elements(made, a[0], sent, a[3], READ);
	elements(made, a[1], in_place(a[0]) ? sent : received, a[3], WRITE);
}

void shape_reduce(const struct made_call *made)
{
	const word *a = made->a;
	const intptr_t count = count_of(made, a[2]);

	reduction(made, is_rank(a[5]) ? count : 0, is_root(a[5], a[6]) ? count : 0);
}

void shape_allreduce(const struct made_call *made)
{
	const intptr_t count = count_of(made, made->a[2]);

	reduction(made, count, count);
}

void shape_exscan(const struct made_call *made)
{
	const intptr_t count = count_of(made, made->a[2]);

	reduction(made, count, ask(mpi_abi()->comm_rank, made->a[5]) ? count : 0);
}

void shape_reduce_scatter(const struct made_call *made)
{
	const word counts = made->a[2], comm = made->a[5];
	const bool is_large = made->flags & LARGE;
	intptr_t total = 0;

	for (int i = ask(mpi_abi()->comm_size, comm); i--;)
		total += entry(counts, i, is_large);
	reduction(made, total, entry(counts, ask(mpi_abi()->comm_rank, comm), is_large));
}

void shape_reduce_block(const struct made_call *made)
{
	const intptr_t count = count_of(made, made->a[2]);

	reduction(made, ask(mpi_abi()->comm_size, made->a[5]) * count, count);
}

/* ---- One-sided ---- */

static void window(const struct made_call *made, word base, word size)
{
	hand_over(made, (struct mpi_buffer){ base, size, size, 0 }, EXPOSE);
}

void shape_create(const struct made_call *made)
{
	window(made, made->a[0], made->a[1]);
}

void shape_allocate(const struct made_call *made)
{
	window(made, *(const word *)made->a[4], made->a[0]);
}

void shape_attach(const struct made_call *made)
{
	window(made, made->a[1], made->a[2]);
}

static bool reads_origin(word operation)
{
	return (operation & mpi_abi()->handle_mask) != mpi_abi()->no_op;
}

void shape_get_accumulate(const struct made_call *made)
{
	const word *a = made->a;

	if (reads_origin(a[10]))
		message(made, a, a[6], READ);
	message(made, a + 3, a[6], WRITE);
}

void shape_fetch_and_op(const struct made_call *made)
{
	const word *a = made->a;

	elements(made, a[0], is_rank(a[3]) && reads_origin(a[5]), a[2], READ);
	elements(made, a[1], is_rank(a[3]), a[2], WRITE);
}

void shape_compare_and_swap(const struct made_call *made)
{
	const word *a = made->a;

	for (int i = 0; i < 3; i++)
		elements(made, a[i], is_rank(a[4]), a[3], i == 2 ? WRITE : READ);
}

/* ---- Files ---- */

void shape_file(const struct made_call *made)
{
	blocks(made, made->a + 1, PLAIN, 1, made->flags & RECEIVES ? WRITE : READ);
}

void shape_file_at(const struct made_call *made)
{
	blocks(made, made->a + 2, PLAIN, 1, made->flags & RECEIVES ? WRITE : READ);
}
