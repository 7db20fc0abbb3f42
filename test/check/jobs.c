/* Whole jobs for jobs.sh: jobs WAY. Each has something that omh check must not harm or overlook. */
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIZE (64 << 10)

static jmp_buf escape;

static void take_a_risk(void)
{
	char *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 2; i++) {
		MPI_Bcast(buffer, SIZE, MPI_BYTE, 0, MPI_COMM_SELF);
		syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED);
	}
}

/* Longer than Open MPI's launcher lets a rank live once another has failed. */
static void write_results_late(void)
{
	const char *seconds = getenv("LATE");

	sleep(seconds ? (unsigned)atoi(seconds) : 0);
	puts("results");
}

static void jump(MPI_Comm *comm, int *error, ...)
{
	(void)comm, (void)error;
	longjmp(escape, 1);
}

static void leave_a_call(void)
{
	MPI_Errhandler handler;

	MPI_Comm_create_errhandler(jump, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	if (!setjmp(escape))
		MPI_Send("", 1, MPI_BYTE, 1000, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];
	MPI_Comm family;
	int rank, is_late;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_get_parent(&family);
	is_late = rank == 0;
	if (!strcmp(way, "spawn")) {
		is_late = family != MPI_COMM_NULL;
		if (is_late)
			take_a_risk();
		else
			MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
				       &family, MPI_ERRCODES_IGNORE);
		MPI_Comm_disconnect(&family);
	} else if (!strcmp(way, "risk") && rank == 1) {
		take_a_risk();
	} else if (!strcmp(way, "longjmp")) {
		leave_a_call();
	}
	MPI_Finalize();
	if (is_late)
		write_results_late();
	return 0;
}
