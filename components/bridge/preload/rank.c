/*
 * The preload that ends a job with its closing line. Every descendant of a rank loads it, as does
 * a whole login under omh env, so in any process but a rank it does next to nothing.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "components/bridge/job/bridge.h"
#include "components/bridge/job/job.h"
#include "components/bridge/job/verdict.h"

#define SPARE_FD_MIN 200 /* above those that scripts name */

static _Atomic pid_t rank; /* the pid of this process, if it is a rank that has not left */
static bool quiet, required, is_unprotected;
static void (*next_exit)(int status);

/* Many programs close standard error as they exit. */
static int spare_fd = -1;
static struct stat spare_status;

static bool spare_is_intact(void)
{
	struct stat status;

	return fstat(spare_fd, &status) == 0 && status.st_dev == spare_status.st_dev &&
	       status.st_ino == spare_status.st_ino;
}

/* A daemon that kept it would keep the launcher waiting. */
static void close_spare_in_child(void)
{
	if (spare_is_intact())
		close(spare_fd);
	spare_fd = -1;
}

static void print(const struct job_end *end, const char *lead, const char *text)
{
	struct utsname system = { .nodename = "" };
	char line[1024], count[48] = "";
	sigset_t broken_pipe;

	/* A reader that has gone must not turn the program's status into a signal. */
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
	uname(&system);
	if (end && end->heard < end->ranks)
		snprintf(count, sizeof(count), ", only %u of %u ranks", end->heard, end->ranks);
	else if (end && end->ranks > 1)
		snprintf(count, sizeof(count), ", %u ranks", end->ranks);
	snprintf(line, sizeof(line), "omh protect [%s%s]: %s%s\n", system.nodename, count, lead,
		 text);
	(void)!write(spare_is_intact() ? spare_fd : STDERR_FILENO, line, strlen(line));
}

static void speak(const struct job_end *end)
{
	struct verdict verdict;

	verdict_reach(&verdict, end->folder);
	is_unprotected = verdict.kind == VERDICT_UNPROTECTED;
	if (is_unprotected ? !(required && end->has_spoken)
			   : !quiet && !(verdict.kind == VERDICT_IDLE && end->has_spoken))
		print(end, "", verdict.text);
}

static void leave(void)
{
	pid_t self = getpid();

	/* A child of vfork shares this memory, and must leave it as it is. */
	if (atomic_compare_exchange_strong(&rank, &self, 0))
		job_leave(speak);
}

/* Some shells end with this, whatever they ran. */
void _exit(int status)
{
	leave();
	if (status == 0 && required && is_unprotected)
		status = EXIT_NOT_STARTED;
	if (next_exit)
		next_exit(status);
	for (;;)
		syscall(SYS_exit_group, status);
}

static void leave_at_exit(int status, void *arg)
{
	(void)arg;
	if (rank != getpid())
		return;
	/* The program's last words come before ours. As exit does, this waits for no reader. */
	fflush_unlocked(stdout);
	leave();
	if (required && is_unprotected) {
		fcloseall();
		_exit(status);
	}
}

/* --require stops the job here, mostly in MPI_Init, and not after it has run. */
void omh_outcome_on_shortfall(const char *why)
{
	if (!required)
		return;
	if (job_is_first_to_say(why))
		print(NULL, "NOT protected, so --require stops the job: ", why);
	_exit(EXIT_NOT_STARTED);
}

__attribute__((constructor)) static void start(void)
{
	const int saved_errno = errno;

	next_exit = dlsym(RTLD_NEXT, "_exit");
	omh_bridge_switch(JOB_QUIET_VARIABLE, &quiet);
	/* A mistyped demand for safety is still a demand. */
	if (omh_bridge_switch(JOB_REQUIRE_VARIABLE, &required))
		required = true;
	if (job_resume()) {
		rank = getpid();
		spare_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, SPARE_FD_MIN);
		fstat(spare_fd, &spare_status);
		pthread_atfork(NULL, NULL, close_spare_in_child);
		/* Unlike atexit, this runs after every destructor, when the counts are complete. */
		on_exit(leave_at_exit, NULL);
	}
	errno = saved_errno;
}
