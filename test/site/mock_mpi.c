/* An MPI that only starts. As a real one does, it waits until MEET_RANKS ranks have. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int MPI_Init(int *argc, char ***argv)
{
	const char *ranks = getenv("MEET_RANKS"), *file = getenv("MEET_FILE");
	const int fd = ranks && file ? open(file, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
	struct stat status;

	(void)argc;
	(void)argv;
	if (fd >= 0 && write(fd, ".", 1) == 1)
		while (fstat(fd, &status) == 0 && status.st_size < atoi(ranks))
			usleep(1000);
	return 0;
}
