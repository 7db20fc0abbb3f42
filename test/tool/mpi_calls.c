/*
 * Makes the calls that omh run wraps, on 2 ranks, and writes the buffers that each should record to
 * expected.RANK. It is C and C++ at once. With LARGE it makes MPI 4's large-count calls.
 */
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD

#ifdef LARGE
#define CALL(name) MPI_##name##_c
typedef MPI_Count count_t;
typedef MPI_Aint place_t;
#else
#define CALL(name) MPI_##name
typedef int count_t, place_t;
#endif

enum {
	READ = 0,
	WRITE = 1,
	EXPOSE = 15
};

static int in[4096], out[4096], extra[4096], rank, other;
static FILE *expected;
static MPI_Request request;
static const count_t counts[] = { 3, 5 };
static const place_t places[] = { 100, 10 };

static void expect(const int *start, count_t count, int access)
{
	fprintf(expected, "%p %d %#x\n", (const void *)start, 4 * (int)count, access);
}

/* Two blocks with a gap between them, as places has them. */
static void expect_blocks(const int *start, int first, int second, int access)
{
	expect(start + 100, first, access);
	expect(start + 10, second, access);
}

/* The blocking call and its nonblocking twin, each with the same buffers. */
#define TWINS(blocking, nonblocking, expectations, ...)                                            \
	do {                                                                                       \
		CALL(blocking)(__VA_ARGS__);                                                       \
		CALL(nonblocking)(__VA_ARGS__, &request);                                          \
		MPI_Wait(&request, MPI_STATUS_IGNORE);                                             \
		expectations;                                                                      \
		expectations;                                                                      \
	} while (0)
#define IF(condition, expectation) ((condition) ? (expectation) : (void)0)
#define BOTH(sent, received) (expect(out, sent, READ), expect(in, received, WRITE))

static void point_to_point(void)
{
	static int attached[1024];
	MPI_Request receives[8];
	MPI_Message message;

	MPI_Buffer_attach(attached, sizeof(attached));
	expect(attached, 1024, READ);
	for (int i = 0; i < 8; i++) {
		MPI_Irecv(in + 16 * i, 9, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &receives[i]);
		expect(in + 16 * i, 9, WRITE);
	}
	MPI_Barrier(WORLD);
	TWINS(Send, Isend, expect(out, 1, READ), out, 1, MPI_INT, other, 0, WORLD);
	TWINS(Bsend, Ibsend, expect(out, 2, READ), out, 2, MPI_INT, other, 0, WORLD);
	TWINS(Rsend, Irsend, expect(out, 3, READ), out, 3, MPI_INT, other, 0, WORLD);
	TWINS(Ssend, Issend, expect(out, 4, READ), out, 4, MPI_INT, other, 0, WORLD);
	for (int i = 0; i < 8; i++)
		MPI_Wait(&receives[i], MPI_STATUS_IGNORE);

	MPI_Sendrecv(out, 5, MPI_INT, other, 1, in, 6, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
	BOTH(5, 6);
	MPI_Sendrecv_replace(in, 7, MPI_INT, other, 1, other, 1, WORLD, MPI_STATUS_IGNORE);
	expect(in, 7, WRITE);

	MPI_Send_init(out, 8, MPI_INT, other, 2, WORLD, &request);
	MPI_Start(&request);
	MPI_Recv(in, 9, MPI_INT, other, 2, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	BOTH(8, 9);
	MPI_Start(&request);
	expect(out, 8, READ);
	MPI_Mprobe(other, 2, WORLD, &message, MPI_STATUS_IGNORE);
	MPI_Mrecv(in, 10, MPI_INT, &message, MPI_STATUS_IGNORE);
	expect(in, 10, WRITE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Request_free(&request);

	/* No buffer in these, and the failure reaches the program. */
	MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	MPI_Bcast(NULL, 0, MPI_INT, 0, WORLD);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	if (MPI_Send(out, 5, MPI_DATATYPE_NULL, other, 0, WORLD) == MPI_SUCCESS)
		MPI_Abort(WORLD, 1);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* With no start, the type has gaps, and the bytes that are sent are only counted. */
static void broadcast(void *buffer, int count, MPI_Datatype type, const int *start, int length)
{
	MPI_Type_commit(&type);
	MPI_Bcast(buffer, count, type, 0, WORLD);
	if (start)
		expect(start, length, rank ? WRITE : READ);
	else
		fprintf(expected, "packed %d\n", 4 * length);
}

static void datatypes(void)
{
	MPI_Datatype type;
	MPI_Aint address;
	const int length = 6, lengths[] = { 3, 5 }, starts[] = { 100, 10 };

	MPI_Type_vector(3, 2, 10, MPI_INT, &type);
	broadcast(in, 2, type, NULL, 12);
	MPI_Type_indexed(2, lengths, starts, MPI_INT, &type);
	broadcast(in, 1, type, NULL, 8);
	MPI_Type_create_resized(MPI_INT, -400, 40, &type);
	broadcast(in, 3, type, NULL, 3);
	MPI_Type_create_resized(MPI_INT, 0, -40, &type);
	broadcast(in + 100, 3, type, NULL, 3);
	MPI_Get_address(extra, &address);
	MPI_Type_create_hindexed(1, &length, &address, MPI_INT, &type);
	broadcast(MPI_BOTTOM, 1, type, extra, 6);
}

/* What MPI ignores is given as a null, which must not be followed. */
static void rooted(void)
{
	MPI_Datatype at_root = rank ? MPI_DATATYPE_NULL : MPI_INT;
	const count_t *root_counts = rank ? NULL : counts;
	const place_t *root_places = rank ? NULL : places;

	TWINS(Bcast, Ibcast, expect(in, 2, rank ? WRITE : READ), in, 2, MPI_INT, 0, WORLD);
	TWINS(Gather, Igather, (expect(out, 3, READ), IF(!rank, expect(in, 6, WRITE))), out, 3,
	      MPI_INT, in, 3, at_root, 0, WORLD);
	TWINS(Gatherv, Igatherv,
	      (expect(out, counts[rank], READ), IF(!rank, expect_blocks(in, 3, 5, WRITE))), out,
	      counts[rank], MPI_INT, in, root_counts, root_places, at_root, 0, WORLD);
	TWINS(Scatter, Iscatter, (IF(!rank, expect(out, 8, READ)), expect(in, 4, WRITE)), out, 4,
	      at_root, in, 4, MPI_INT, 0, WORLD);
	TWINS(Scatterv, Iscatterv,
	      (IF(!rank, expect_blocks(out, 3, 5, READ)), expect(in, counts[rank], WRITE)), out,
	      root_counts, root_places, at_root, in, counts[rank], MPI_INT, 0, WORLD);
	TWINS(Reduce, Ireduce, (expect(out, 5, READ), IF(!rank, expect(in, 5, WRITE))), out, in, 5,
	      MPI_INT, MPI_SUM, 0, WORLD);
	TWINS(Reduce, Ireduce, rank ? expect(out, 5, READ) : expect(in, 5, WRITE),
	      rank ? (void *)out : MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, 0, WORLD);
}

static void between_groups(void)
{
	MPI_Comm inter;

	MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, other, 7, &inter);
	TWINS(Gather, Igather, rank ? expect(out, 3, READ) : expect(in, 3, WRITE), out, 3, MPI_INT,
	      in, 3, MPI_INT, rank ? 0 : MPI_ROOT, inter);
	TWINS(Bcast, Ibcast, expect(in, 2, rank ? WRITE : READ), in, 2, MPI_INT,
	      rank ? 0 : MPI_ROOT, inter);
	TWINS(Alltoall, Ialltoall, BOTH(3, 3), out, 3, MPI_INT, in, 3, MPI_INT, inter);
}

static void all_to_all(void)
{
	const count_t twos[] = { 2, 2 };
	const place_t offsets[] = { 400, 40 }, abutting[] = { 10, 12 };
	const MPI_Datatype types[] = { MPI_INT, MPI_INT };

	TWINS(Allgather, Iallgather, BOTH(3, 6), out, 3, MPI_INT, in, 3, MPI_INT, WORLD);
	TWINS(Allgather, Iallgather, expect(in, 6, WRITE), MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, in,
	      3, MPI_INT, WORLD);
	TWINS(Allgatherv, Iallgatherv,
	      (expect(out, counts[rank], READ), expect_blocks(in, 3, 5, WRITE)), out, counts[rank],
	      MPI_INT, in, counts, places, MPI_INT, WORLD);
	TWINS(Alltoall, Ialltoall, BOTH(8, 8), out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
	TWINS(Alltoallv, Ialltoallv,
	      (expect_blocks(out, 2, 2, READ), expect_blocks(in, 2, 2, WRITE)), out, twos, places,
	      MPI_INT, in, twos, places, MPI_INT, WORLD);
	TWINS(Alltoallv, Ialltoallv, (expect(out + 10, 4, READ), expect(in + 10, 4, WRITE)), out,
	      twos, abutting, MPI_INT, in, twos, abutting, MPI_INT, WORLD);
	TWINS(Alltoallw, Ialltoallw,
	      (expect_blocks(out, 2, 2, READ), expect_blocks(in, 2, 2, WRITE)), out, twos, offsets,
	      types, in, twos, offsets, types, WORLD);
	TWINS(Allreduce, Iallreduce, BOTH(7, 7), out, in, 7, MPI_INT, MPI_SUM, WORLD);
	TWINS(Scan, Iscan, BOTH(6, 6), out, in, 6, MPI_INT, MPI_SUM, WORLD);
	TWINS(Exscan, Iexscan, (expect(out, 5, READ), IF(rank, expect(in, 5, WRITE))), out, in, 5,
	      MPI_INT, MPI_SUM, WORLD);
	TWINS(Reduce_scatter, Ireduce_scatter, BOTH(8, counts[rank]), out, in, counts, MPI_INT,
	      MPI_SUM, WORLD);
	TWINS(Reduce_scatter_block, Ireduce_scatter_block, BOTH(6, 3), out, in, 3, MPI_INT, MPI_SUM,
	      WORLD);
	TWINS(Reduce_scatter_block, Ireduce_scatter_block, expect(in, 6, WRITE), MPI_IN_PLACE, in,
	      3, MPI_INT, MPI_SUM, WORLD);
}

static void neighbours(void)
{
	const int two = 2, periodic = 1, ends[] = { 1, 2 }, edges[] = { 1, 0 };
	const count_t twos[] = { 2, 2 };
	const MPI_Aint offsets[] = { 400, 40 };
	const MPI_Datatype types[] = { MPI_INT, MPI_INT };
	MPI_Comm ring, graph, arrow;

	MPI_Cart_create(WORLD, 1, &two, &periodic, 0, &ring);
	TWINS(Neighbor_allgather, Ineighbor_allgather, BOTH(3, 6), out, 3, MPI_INT, in, 3, MPI_INT,
	      ring);
	TWINS(Neighbor_allgatherv, Ineighbor_allgatherv,
	      (expect(out, 2, READ), expect_blocks(in, 2, 2, WRITE)), out, 2, MPI_INT, in, twos,
	      places, MPI_INT, ring);
	TWINS(Neighbor_alltoallw, Ineighbor_alltoallw,
	      (expect_blocks(out, 2, 2, READ), expect_blocks(in, 2, 2, WRITE)), out, twos, offsets,
	      types, in, twos, offsets, types, ring);
	MPI_Graph_create(WORLD, 2, ends, edges, 0, &graph);
	TWINS(Neighbor_alltoallv, Ineighbor_alltoallv,
	      (expect(out + 100, 2, READ), expect(in + 100, 2, WRITE)), out, twos, places, MPI_INT,
	      in, twos, places, MPI_INT, graph);
	MPI_Dist_graph_create_adjacent(WORLD, rank, &other, ends, other, &other, ends,
				       MPI_INFO_NULL, 0, &arrow);
	TWINS(Neighbor_alltoall, Ineighbor_alltoall,
	      rank ? expect(in, 4, WRITE) : expect(out, 4, READ), out, 4, MPI_INT, in, 4, MPI_INT,
	      arrow);
}

#if MPI_VERSION >= 4
static void start_twice(void)
{
	for (int i = 0; i < 2; i++) {
		MPI_Startall(1, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	MPI_Request_free(&request);
}

static void since_mpi_4(void)
{
	CALL(Isendrecv)(out, 5, MPI_INT, other, 1, in, 6, MPI_INT, other, 1, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	BOTH(5, 6);
	CALL(Isendrecv_replace)(in, 7, MPI_INT, other, 1, other, 1, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	expect(in, 7, WRITE);

	CALL(Allreduce_init)(out, in, 9, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
	start_twice();
	BOTH(9, 9);
	BOTH(9, 9);
	CALL(Allgatherv_init)
	(MPI_IN_PLACE, 0, MPI_INT, in, counts, places, MPI_INT, WORLD, MPI_INFO_NULL, &request);
	start_twice();
	expect_blocks(in, 3, 5, WRITE);
	expect_blocks(in, 3, 5, WRITE);

	if (rank)
		MPI_Precv_init(in, 4, 3, MPI_INT, other, 3, WORLD, MPI_INFO_NULL, &request);
	else
		MPI_Psend_init(out, 4, 3, MPI_INT, other, 3, WORLD, MPI_INFO_NULL, &request);
	MPI_Start(&request);
	if (!rank)
		MPI_Pready_range(0, 3, request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Request_free(&request);
	expect(rank ? in : out, 12, rank ? WRITE : READ);
}
#else
/* A program may ask this way whether its MPI has a newer call. */
#ifdef __cplusplus
extern "C"
#endif
	int
	MPI_Psend_init_c(void) __attribute__((weak));

static void since_mpi_4(void)
{
	if (MPI_Psend_init_c)
		MPI_Abort(WORLD, 1);
}
#endif

static void one_sided(void)
{
	MPI_Win window;
	int *base;

	MPI_Win_create(extra, 400, 4, MPI_INFO_NULL, WORLD, &window);
	expect(extra, 100, EXPOSE);
	MPI_Win_free(&window);
	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
	MPI_Win_attach(window, extra, 800);
	expect(extra, 200, EXPOSE);
	MPI_Win_detach(window, extra);
	MPI_Win_free(&window);

	MPI_Win_allocate(4096, 4, MPI_INFO_NULL, WORLD, &base, &window);
	expect(base, 1024, EXPOSE);
	MPI_Win_lock_all(0, window);
	TWINS(Put, Rput, expect(out, 2, READ), out, 2, MPI_INT, other, 0, 2, MPI_INT, window);
	TWINS(Get, Rget, expect(in, 3, WRITE), in, 3, MPI_INT, other, 10, 3, MPI_INT, window);
	TWINS(Accumulate, Raccumulate, expect(out, 4, READ), out, 4, MPI_INT, other, 20, 4, MPI_INT,
	      MPI_SUM, window);
	TWINS(Get_accumulate, Rget_accumulate, BOTH(5, 5), out, 5, MPI_INT, in, 5, MPI_INT, other,
	      30, 5, MPI_INT, MPI_SUM, window);
	TWINS(Get_accumulate, Rget_accumulate, expect(in, 5, WRITE), out, 5, MPI_INT, in, 5,
	      MPI_INT, other, 30, 5, MPI_INT, MPI_NO_OP, window);
	MPI_Fetch_and_op(out, in, MPI_INT, other, 40, MPI_SUM, window);
	BOTH(1, 1);
	MPI_Compare_and_swap(extra, out, in, MPI_INT, other, 50, window);
	expect(extra, 1, READ);
	BOTH(1, 1);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	other = 1 - rank;
	expected = fopen(rank ? "expected.1" : "expected.0", "w");
	point_to_point();
	datatypes();
	rooted();
	between_groups();
	all_to_all();
	neighbours();
	since_mpi_4();
	one_sided();
	MPI_Finalize();
	return fclose(expected);
}
