/* A plain MPI program: ten puts from one buffer, whose pages are dropped between them. */
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime.h"

#define SIZE (1 << 20)

static char *map(void)
{
	char *start =
		mmap(NULL, 3 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start + SIZE;
}

int main(void)
{
	char *source = map(), *target = map();
	MPI_Win window;
	int rank, corrupt = 0;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_create(target, SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	/* A call that fails, on memory that is registered and in use, must not end the job. */
	CHECK(syscall(SYS_madvise, target, SIZE, 9999) == -1);
	for (int round = 1; round <= 10; round++) {
		memset(source, round, SIZE);
		MPI_Win_fence(0, window);
		MPI_Put(source, SIZE, MPI_BYTE, !rank, 0, SIZE, MPI_BYTE, window);
		MPI_Win_fence(0, window);
		corrupt += memcmp(source, target, SIZE) != 0;
		CHECK(syscall(SYS_madvise, source, SIZE, MADV_DONTNEED) == 0);
	}
	printf("corrupt puts: %d\n", corrupt);
	MPI_Win_free(&window);
	return MPI_Finalize();
}
