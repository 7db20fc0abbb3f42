/* omh run: becomes the program, so that its output, signals and exit status are its own. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "preload.h"

/* Without the patcher, only the interposers see releases. */
#ifndef NEEDS_SYMBOLS
#define NEEDS_SYMBOLS false
#endif

static const char usage[] =
	"Usage: [mpirun ...] omh run [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs PROGRAM, and records the memory that it releases and the buffers that it gives\n"
	"to MPI, for omh report.\n\n"
	"  -o, --output FILE  the trace (default: $OMH_TRACE, or omh-%n.%r.trace), where\n"
	"                     %n is the program's name, %r its rank and %p its pid\n"
	"  --malloc           also record every malloc and free, which makes a large trace\n\n"
	"The exit status is the program's; or 125 if omh fails, 126 if the program cannot be\n"
	"run, and 127 if it is not found.\n";

/* Better to stop now than to find no trace after a long job. */
static int check_pattern(const char *pattern)
{
	const char *slash = strrchr(pattern, '/');
	char folder[PATH_MAX] = ".";
	struct stat status;

	for (const char *c = strchr(pattern, '%'); c; c = strchr(c + 2, '%'))
		if (!c[1] || !strchr("%npr", c[1]))
			return tool_fail(-1,
					 "%s has an unknown placeholder: use %%n, %%r, %%p or %%%%",
					 pattern);
	if (!stat(pattern, &status)) {
		errno = EISDIR;
		if (!S_ISDIR(status.st_mode) && !access(pattern, W_OK))
			return 0;
	} else if (errno == ENOENT) {
		if (slash)
			snprintf(folder, sizeof(folder), "%.*s", (int)(slash - pattern + 1),
				 pattern);
		if (strchr(folder, '%') || !access(folder, W_OK | X_OK))
			return 0;
	}
	return tool_fail(-1, "cannot write the trace %s: %s (name another with -o)", pattern,
			 strerror(errno));
}

/* By an absolute name, since a wrapper may change directory before it starts the program. */
static int set_trace(const char *pattern)
{
	char folder[PATH_MAX], absolute[3 * PATH_MAX + 1], *end = absolute, pid[24];

	if (check_pattern(pattern))
		return -1;
	if (*pattern != '/' && getcwd(folder, sizeof(folder))) {
		for (const char *c = folder; *c; *end++ = *c++)
			if (*c == '%')
				*end++ = '%';
		*end++ = '/';
	}
	snprintf(end, PATH_MAX, "%s", pattern);
	snprintf(pid, sizeof(pid), "%d", getpid());
	return launch_set("OMH_TRACE", absolute) || launch_set(PRELOAD_PID_VARIABLE, pid);
}

int omh_run_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "malloc", no_argument, NULL, 'm' },
						 { "output", required_argument, NULL, 'o' },
						 { 0 } };
	const char *pattern = getenv("OMH_TRACE");
	bool symbols = NEEDS_SYMBOLS;
	int option, status;

	while ((option = getopt_long(argc, argv, "+:ho:", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == 'm')
			symbols = true;
		else if (option == 'o')
			pattern = optarg;
		else
			return tool_bad_option(option, argv);
	}
	if (optind == argc)
		return tool_fail(EXIT_USAGE, "run needs a program, as in: omh run -- ./program");
	if ((status = launch_check(argv[optind], "trace")))
		return status;
	if (set_trace(pattern && *pattern ? pattern : "omh-%n.%r.trace") ||
	    launch_preload(PRELOAD_LIBRARY) ||
	    (symbols && (launch_preload("libopal_memhooks_ptmalloc.so") ||
			 launch_preload("libopal_memhooks_interpose.so"))))
		return EXIT_NOT_STARTED;
	return launch_exec(argv + optind);
}
