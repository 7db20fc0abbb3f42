/* A plain MPI program that puts from 1,000 buffers. Prints a row for grdma_speed.sh. */
#include <mpi.h>
#include <string.h>

#include "runtime.h"

#define BUFFERS 1000
#define SIZE 4096
#define STRIDE (3 * SIZE) /* so that each has a registration of its own */
#define BATCH 100
#define PASSES 2

/* The processor time of the calls to MPI_Put, in which the source is looked up. */
static double pass(const char *sources, MPI_Win window)
{
	double spent = 0;

	for (size_t first = 0; first < BUFFERS; first += BATCH) {
		double start = thread_time();

		for (size_t i = first; i < first + BATCH; i++)
			MPI_Put(sources + i * STRIDE, SIZE, MPI_BYTE, 1, (MPI_Aint)(i * SIZE), SIZE,
				MPI_BYTE, window);
		spent += thread_time() - start;
		MPI_Win_flush(1, window);
	}
	return spent;
}

int main(void)
{
	char *sources = aligned_alloc(SIZE, (size_t)BUFFERS * STRIDE);
	char *target = calloc(BUFFERS, SIZE);
	double spent = 0;
	MPI_Win window;
	int rank;

	CHECK(sources && target);
	for (size_t i = 0; i < BUFFERS; i++)
		memset(sources + i * STRIDE, (int)(i % 255 + 1), SIZE);
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_create(target, (MPI_Aint)BUFFERS * SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	if (rank == 0) {
		MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
		pass(sources, window);
		for (int i = 0; i < PASSES; i++)
			spent += pass(sources, window);
		MPI_Win_unlock(1, window);
		printf("MPI_Put over the ofi BTL|%d|%.1f\n", BUFFERS, spent / (PASSES * BUFFERS));
	}
	MPI_Win_free(&window);
	for (size_t i = 0; rank == 1 && i < BUFFERS; i++)
		CHECK(memcmp(target + i * SIZE, sources + i * STRIDE, SIZE) == 0);
	free(sources);
	free(target);
	return MPI_Finalize();
}
