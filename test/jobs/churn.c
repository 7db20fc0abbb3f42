/*
 * churn steady|drift: ranks pass a field round a ring, through buffers that are allocated for each
 * step. With drift the sizes wander and grow, and a history of small blocks pins the holes open.
 */
#include <err.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	STEPS = 12,
	WORDS_PER_MIB = (1 << 20) / sizeof(uint64_t),
};

static uint64_t *filled(size_t words, uint64_t seed)
{
	uint64_t *const array = malloc(words * sizeof(*array));

	if (!array)
		err(EXIT_FAILURE, "malloc");
	for (size_t i = 0; i < words; i++)
		array[i] = seed + i;
	return array;
}

int main(int argc, char **argv)
{
	const int drifts = argc > 1 && strcmp(argv[1], "drift") == 0;
	uint64_t digest = 0, *history[STEPS] = { 0 }, *out = NULL;
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int step = 0; step < STEPS; step++) {
		const int words = (drifts ? 33 + 2 * step + step * 5 % 7 : 40) * WORDS_PER_MIB;
		uint64_t *const old = out, *in;

		out = filled((size_t)words, digest + (uint64_t)rank);
		free(old);
		if (drifts)
			history[step] = filled(WORDS_PER_MIB / 2, digest);
		in = filled((size_t)words, 0);
		MPI_Sendrecv(out, words, MPI_UINT64_T, (rank + 1) % ranks, 0, in, words,
			     MPI_UINT64_T, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		for (int i = 0; i < words; i++)
			digest += (in[i] ^ in[i] >> 7) * (uint64_t)(2 * i + 1);
		free(in);
	}
	free(out);
	for (int step = 0; step < STEPS; step++)
		free(history[step]);
	if (rank == 0)
		printf("digest %016" PRIx64 "\n", digest);
	return MPI_Finalize();
}
