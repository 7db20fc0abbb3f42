#include "process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "status.h"

/* As proc(5) numbers the fields of /proc/PID/stat. */
#define STATE_FIELD 3
#define THREADS_FIELD 20
#define START_FIELD 22

static uint64_t number_at(const char *state, int field)
{
	uint64_t number = 0;

	for (int at = STATE_FIELD; *state && at <= field; state++)
		if (*state == ' ')
			at++;
		else if (at == field)
			number = number * 10 + (uint64_t)(*state - '0');
	return number;
}

/* When the process began, or 0 if that cannot be read. */
static uint64_t read_start(int64_t pid, bool *has_ended)
{
	char path[48], text[512] = "";
	const char *state;
	int fd;

	snprintf(path, sizeof(path), "/proc/%ld/stat", (long)pid);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return 0;
	(void)!read(fd, text, sizeof(text) - 1);
	close(fd);
	/* The name before it may hold any character. */
	if (!(state = strrchr(text, ')')) || !state[1])
		return 0;
	state += 2;
	/* A main thread that called pthread_exit is a zombie too, while the others run. */
	*has_ended = *state == 'Z' && number_at(state, THREADS_FIELD) <= 1;
	return number_at(state, START_FIELD);
}

struct job_process job_process_self(void)
{
	struct stat status;

	job_status(AT_FDCWD, "/proc/self/ns/pid", &status);
	return (struct job_process){ getpid(), read_start(getpid(), &(bool){ false }),
				     status.st_ino };
}

bool job_process_runs(const struct job_process *process, const struct job_process *self)
{
	bool has_ended = false;
	uint64_t began;

	if (process->pid_namespace != self->pid_namespace)
		return true;
	if (kill((pid_t)process->pid, 0) && errno == ESRCH)
		return false;
	began = read_start(process->pid, &has_ended);
	return !began || !process->began || (began == process->began && !has_ended);
}
