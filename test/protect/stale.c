/*
 * A plain MPI program for two ranks. For each of four ways to release a buffer's pages, it sends
 * ten messages with a release after each, and prints how many arrived with old bytes. Each is sent
 * twice, so that a cache has something to hit.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "private.h"

#define SIZE (256 << 10)
#define ROUNDS 10

enum route {
	LIBC,
	SYSCALL,
	INLINE,
	FTRUNCATE,
	ROUTES
};

static long release(enum route route, char *buffer, int file)
{
	if (route == LIBC)
		return madvise(buffer, SIZE, MADV_DONTNEED);
	if (route == SYSCALL)
		return syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED);
	if (route == INLINE) /* only the instruction is linked in, and none of the library */
		return omh_syscall(SYS_madvise, (uintptr_t)buffer, SIZE, MADV_DONTNEED, 0, 0, 0);
	return ftruncate(file, 0) || ftruncate(file, SIZE);
}

static int count_corrupt(enum route route, int rank)
{
	const int file = route == FTRUNCATE ? memfd_create("buffer", 0) : -1;
	char *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			    file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
	int corrupt = 0;

	if (buffer == MAP_FAILED || (route == FTRUNCATE && ftruncate(file, SIZE)))
		MPI_Abort(MPI_COMM_WORLD, 2);
	for (int round = 1; round <= ROUNDS; round++) {
		int is_corrupt = 0;

		memset(buffer, rank ? 0 : round, SIZE);
		for (int copy = 0; copy < 2; copy++) {
			if (rank)
				MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
					 MPI_STATUS_IGNORE);
			else
				MPI_Ssend(buffer, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
			for (size_t i = 0; i < SIZE; i += 512)
				is_corrupt |= buffer[i] != round;
		}
		corrupt += is_corrupt;
		if (!rank && release(route, buffer, file))
			MPI_Abort(MPI_COMM_WORLD, 2);
	}
	return corrupt;
}

int main(void)
{
	int rank, corrupt[ROUTES];

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (enum route route = 0; route < ROUTES; route++)
		corrupt[route] = count_corrupt(route, rank);
	if (rank)
		printf("libc=%d syscall=%d inline=%d ftruncate=%d\n", corrupt[LIBC],
		       corrupt[SYSCALL], corrupt[INLINE], corrupt[FTRUNCATE]);
	return MPI_Finalize();
}
