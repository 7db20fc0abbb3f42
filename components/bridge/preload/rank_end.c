/* The doors of libc by which a rank ends without its exit handlers: _exit, and an exec that loses
 * the preload. In any other process they only pass the call on. */
#include "door.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "components/bridge/job/job.h"
#include "components/bridge/job/program.h"
#include "rank.h"

static struct {
	__typeof__(_exit) *exit;
	__typeof__(execve) *execve;
	__typeof__(execv) *execv, *execvp;
	const char *preload; /* our own file */
} next;

/* Early, since a signal handler or the child of a vfork may be the first to need them. */
__attribute__((constructor)) static void find_next(void)
{
	Dl_info self;

	if (next.exit)
		return;
	next.execve = dlsym(RTLD_NEXT, "execve");
	next.execv = dlsym(RTLD_NEXT, "execv");
	next.execvp = dlsym(RTLD_NEXT, "execvp");
	if (job_started_this_process() && dladdr(&next, &self))
		next.preload = self.dli_fname;
	next.exit = dlsym(RTLD_NEXT, "_exit");
}

/* Some shells end with this, whatever they ran. */
RANK_EXPORT void _exit(int status)
{
	status = rank_leave(status);
	if (next.exit)
		next.exit(status);
	for (;;)
		syscall(SYS_exit_group, status);
}

RANK_EXPORT void _Exit(int status)
{
	_exit(status);
}

static bool sets(char *const *environment, const char *assignment, const char *part)
{
	for (; environment && *environment; environment++)
		if (strncmp(*environment, assignment, strlen(assignment)) == 0 &&
		    strstr(*environment, part))
			return true;
	return false;
}

static const char *why_preload_is_lost(char path[static PATH_MAX], char *const *environment)
{
	if (!sets(environment, "LD_PRELOAD=", "libopal_memhooks_") ||
	    !sets(environment, JOB_VARIABLE "=", ""))
		return "it is started with LD_PRELOAD or the whole environment cleared (put omh "
		       "protect after the command that clears it)";
	if (next.preload && access(next.preload, R_OK))
		return "our files are missing where it runs (mount them in the container)";
	return program_obstacle(path);
}

/* Nothing of ours will run in that program, so the rank leaves its job now. */
static __attribute__((noinline)) void check_exec(const char *name, bool searches,
						 char *const *environment)
{
	char path[PATH_MAX], what[160];
	const char *why;

	snprintf(path, sizeof(path), "%s", name);
	if (searches ? program_find(name, path) : program_check(path))
		return;
	if (!(why = why_preload_is_lost(path, environment)))
		return;
	job_join(JOB_STARTED, basename(name));
	snprintf(what, sizeof(what), PROGRAM_LACKS_PRELOAD, basename(path));
	omh_report_unprotected(OMH_RUNTIMES, what, why);
	rank_leave(0);
}

RANK_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
	find_next();
	if (rank_was_started())
		check_exec(path, false, envp);
	return next.execve(path, argv, envp);
}

RANK_EXPORT int execv(const char *path, char *const argv[])
{
	find_next();
	if (rank_was_started())
		check_exec(path, false, environ);
	return next.execv(path, argv);
}

RANK_EXPORT int execvp(const char *file, char *const argv[])
{
	find_next();
	if (rank_was_started())
		check_exec(file, true, environ);
	return next.execvp(file, argv);
}
