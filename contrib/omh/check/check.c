/*
 * omh check: runs the program as a child with the checker preloaded, and speaks when it has ended,
 * however it ended. So the program itself never loads libdw or prints for us.
 */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "contrib/observe/check/log.h"
#include "contrib/observe/run/preload.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "finish.h"
#include "opal_memhooks.h"
#include "print.h"
#include "summary.h"

static const char usage[] =
	"Usage: [mpirun ...] omh check [--json] [--] PROGRAM [ARGUMENT...]\n\n"
	"Finds a program's own bugs, and what a stock MPI would get wrong: the lines that\n"
	"release a buffer while MPI uses it, or in a way that leaves a stale registration.\n"
	"PROGRAM runs unmodified, and to its end. Build it with -g for line numbers.\n\n"
	"  --json  print one line of JSON; the program's output then goes to standard error\n\n"
	"Exit status: 1 for a finding; else the program's if it failed; else 3 if it could not be\n"
	"fully checked. 125 if omh fails, 126 if PROGRAM cannot be run, 127 if it is not found.\n";

static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };
static volatile pid_t child;

/* Names every component that sees anything, since uffd opens only by name or in strict mode. */
static int choose_components(void)
{
	struct omh_component_info info = { .size = sizeof(info) };
	const char *chosen = getenv("OMH_MEMORY");
	bool has_patcher = false, has_uffd = false;
	char list[64];
	int status = 0;

	if (omh_init())
		return tool_fail(EXIT_NOT_STARTED, "%s", omh_last_error());
	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		has_patcher |= info.active && !strcmp(info.name, "patcher");
		has_uffd |= !strcmp(info.name, "uffd");
	}
	omh_finalize();
	if (chosen && *chosen && !has_patcher && !strcasestr(chosen, "interpose"))
		return tool_fail(
			EXIT_NOT_STARTED,
			"cannot check with OMH_MEMORY=%s, which would hide releases (unset it)",
			chosen);
	if (!has_patcher && !(status = launch_preload("libopal_memhooks_ptmalloc.so")))
		status = launch_preload("libopal_memhooks_interpose.so");
	snprintf(list, sizeof(list), "%s%s", has_patcher ? "patcher" : "interpose,ptmalloc",
		 has_uffd ? ",uffd" : "");
	return status || (chosen && *chosen) ? status : launch_set("OMH_MEMORY", list);
}

static int make_folder(char path[static PATH_MAX])
{
	const char *parent = getenv("TMPDIR");
	char pattern[PATH_MAX];
	int status;

	parent = parent && *parent ? parent : P_tmpdir;
	snprintf(pattern, sizeof(pattern), "%s/omh-check.XXXXXX", parent);
	if (!mkdtemp(pattern) || !realpath(pattern, path))
		return tool_fail(EXIT_NOT_STARTED, "cannot make a folder in %s: %s (set TMPDIR)",
				 parent, strerror(errno));
	if ((status = finish_join(parent)))
		rmdir(path);
	return status ? status : launch_set(CHECK_FOLDER_VARIABLE, path);
}

/* The terminal's signals reach the child by themselves. */
static void forward(int number, siginfo_t *info, void *context)
{
	const int saved_errno = errno;

	(void)context;
	if (child > 0 && info->si_code != SI_KERNEL)
		kill(child, number);
	errno = saved_errno;
}

/* The program's status, as a shell gives it. */
static int supervise(char **argv, bool json)
{
	const struct sigaction action = { .sa_sigaction = forward,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	sigset_t all, before;
	int status = 0;

	/* A launcher may have left it ignored, and the child could then not be waited for. */
	signal(SIGCHLD, SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	child = fork();
	if (child == 0) {
		/* A launcher that kills us outright means to kill the rank. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		if (json)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		_exit(launch_exec(argv));
	}
	if (child < 0)
		return tool_fail(EXIT_NOT_STARTED, "cannot start %s: %s", *argv, strerror(errno));
	for (size_t i = 0; i < sizeof(forwarded) / sizeof(*forwarded); i++)
		sigaction(forwarded[i], &action, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	waitpid(child, &status, 0);
	child = 0;
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	return tool_fail(128 + WTERMSIG(status), "%s was ended by a signal: %s", *argv,
			 strsignal(WTERMSIG(status)));
}

static int conclude(const char *folder, int status, bool json)
{
	json_t *summary = check_summarise(folder, launch_rank() < 0, status != 0);
	const char *verdict = json_string_value(json_object_get(summary, "verdict"));
	const json_t *ranks = json_object_get(json_object_get(summary, "checked"), "ranks");
	const bool is_clean = !strcmp(verdict, "clean");

	json_object_set_new(summary, "program_status", json_integer(status));
	if (json) {
		json_dumpf(summary, stdout, JSON_COMPACT);
		putchar('\n');
	} else if (!is_clean || !json_integer_value(json_array_get(ranks, 0))) {
		/* Of a thousand ranks that find nothing, one says so. */
		check_print(summary);
	}
	/* Before leaving, since the last to leave may have the launcher end the others. */
	fflush(stdout);
	status = finish_leave(!strcmp(verdict, "findings") ? EXIT_FAILURE
			      : is_clean		   ? 0
							   : EXIT_INCOMPLETE,
			      status);
	json_decref(summary);
	return status;
}

int omh_check_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "json", no_argument, NULL, 'j' },
						 { 0 } };
	char folder[PATH_MAX];
	bool json = false;
	int option, status;

	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option != 'j')
			return tool_bad_option(option, argv);
		json = true;
	}
	if (optind == argc)
		return tool_fail(EXIT_USAGE,
				 "check needs a program, as in: omh check -- ./program");
	/* Only omh run writes a trace. */
	unsetenv("OMH_TRACE");
	unsetenv(PRELOAD_PID_VARIABLE);
	if ((status = launch_check(argv[optind], "check")) ||
	    (status = launch_preload(PRELOAD_LIBRARY)) || (status = choose_components()) ||
	    (status = make_folder(folder)))
		return status;
	return conclude(folder, supervise(argv + optind, json), json);
}
