/*
 * What make run-protect runs: a plain MPI program, which knows nothing of this project. Each rank
 * puts to the next from a few large buffers, and now and then replaces one, as a solver would.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIZE (256 << 10)
#define BUFFERS 4
#define STEPS 200
#define REPLACE_EVERY 25

static char *allocate(void)
{
	char *buffer = malloc(SIZE);

	if (!buffer) {
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
		abort();
	}
	return buffer;
}

int main(void)
{
	char *sources[BUFFERS] = { NULL }, *target;
	int rank, ranks, wrong = 0;
	MPI_Win window;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	target = allocate();
	MPI_Win_create(target, SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int step = 0; step < STEPS; step++) {
		char **source = &sources[step % BUFFERS];

		if (!*source || step % REPLACE_EVERY == 0) {
			free(*source);
			*source = allocate();
		}
		memset(*source, step, SIZE);
		MPI_Win_fence(0, window);
		MPI_Put(*source, SIZE, MPI_BYTE, (rank + 1) % ranks, 0, SIZE, MPI_BYTE, window);
		MPI_Win_fence(0, window);
		wrong += memcmp(*source, target, SIZE) != 0;
	}
	MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d puts, %d with wrong bytes\n", STEPS * ranks, wrong);
	MPI_Win_free(&window);
	for (int i = 0; i < BUFFERS; i++)
		free(sources[i]);
	free(target);
	MPI_Finalize();
	return wrong != 0;
}
