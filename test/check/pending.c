/*
 * pending BYTES COUNT: the processor seconds that it takes to post that many receives, free as many
 * blocks that share their pages, and complete them.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
	const int count = atoi(argv[argc - 1]), bytes = atoi(argv[argc - 2]);
	MPI_Request *requests = calloc((size_t)count, sizeof(MPI_Request));
	void **neighbours = calloc((size_t)count, sizeof(void *));
	clock_t start;

	MPI_Init(NULL, NULL);
	start = clock();
	for (int i = 0; i < count; i++) {
		neighbours[i] = malloc(40);
		MPI_Irecv(malloc((size_t)bytes), bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF,
			  &requests[i]);
	}
	for (int i = 0; i < count; i++)
		free(neighbours[i]);
	for (int i = 0; i < count; i++)
		MPI_Send("", 1, MPI_BYTE, 0, 0, MPI_COMM_SELF);
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
	printf("%.4f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
	free(requests);
	free(neighbours);
	return MPI_Finalize();
}
