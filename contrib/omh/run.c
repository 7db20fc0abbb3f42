/* omh run: becomes the program, so that its output, signals and exit status are its own. */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "contrib/observe/run/preload.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "opal_memhooks.h"
#include "trace/name.h"

/* Without the patcher, only the interposers see releases. */
#ifndef NEEDS_SYMBOLS
#define NEEDS_SYMBOLS false
#endif

static const char usage[] =
	"Usage: [mpirun ...] omh run [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs PROGRAM, and records the memory that it releases and the buffers that it gives\n"
	"to MPI, for omh report.\n\n"
	"  -o, --output NAME  the trace (default: $OMH_TRACE, or " OMH_TRACE_DEFAULT "), or a\n"
	"                     FOLDER/ for it. %n is the program's name, %r its rank, %p its\n"
	"                     pid, %h its host and %j its job\n"
	"  --min-size SIZE    only count smaller buffers, which MPI copies (default: 8K)\n"
	"  --no-lines         do not record which lines send and free a buffer\n"
	"  --malloc           also record every malloc and free, which makes a large trace\n\n"
	"The exit status is the program's; or 125 if omh fails, 126 if the program cannot be\n"
	"run, and 127 if it is not found.\n";

/* Better to stop now than to find no trace after a long job. */
static int try_pattern(const char *pattern, const char *program)
{
	const char *slash = strrchr(program, '/');
	char path[PATH_MAX + 1], folder[PATH_MAX + 1];
	struct omh_output name = { path, sizeof(path), 0 };
	struct omh_trace_origin origin;
	bool has_pid;

	if (omh_trace_check_pattern(pattern, &has_pid))
		return tool_fail(EXIT_NOT_STARTED, "%s", omh_last_error());
	omh_trace_read_origin(&origin);
	omh_trace_make_name(&name, pattern, &origin, slash ? slash + 1 : program);
	memcpy(folder, path, name.used + 1);
	if (!access(path, W_OK) || (errno == ENOENT && path[name.used - 1] != '/' &&
				    !access(dirname(folder), W_OK | X_OK)))
		return 0;
	return tool_fail(EXIT_NOT_STARTED, "cannot write the trace %s: %s (name another with -o)",
			 path, strerror(errno));
}

/* By an absolute name, since a wrapper may change directory before it starts the program. */
static int set_trace(const char *pattern, const char *program)
{
	char folder[PATH_MAX], text[PATH_MAX + 1] = "";
	struct omh_output absolute = { text, sizeof(text), 0 };

	if (*pattern != '/') {
		if (!getcwd(folder, sizeof(folder)))
			return tool_fail(EXIT_NOT_STARTED, "cannot write the trace here: %s",
					 strerror(errno));
		for (const char *c = folder; *c; omh_put_char(&absolute, *c++))
			if (*c == '%')
				omh_put_char(&absolute, '%');
		omh_put_char(&absolute, '/');
	}
	omh_put(&absolute, pattern);
	return try_pattern(text, program) || launch_set("OMH_TRACE", text);
}

static int set_number(const char *variable, size_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%zu", value);
	return launch_set(variable, text);
}

int omh_run_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "malloc", no_argument, NULL, 'm' },
						 { "min-size", required_argument, NULL, 's' },
						 { "no-lines", no_argument, NULL, 'l' },
						 { "output", required_argument, NULL, 'o' },
						 { 0 } };
	const char *setting = getenv("OMH_TRACE"), *pattern = NULL;
	size_t min_size = PRELOAD_MIN_SIZE;
	bool symbols = NEEDS_SYMBOLS, lines = true;
	struct omh_text typed;
	int option, status;

	while ((option = getopt_long(argc, argv, "+:ho:", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == 'm')
			symbols = true;
		else if (option == 'l')
			lines = false;
		else if (option == 'o')
			pattern = *optarg ? optarg : NULL;
		else if (option != 's')
			return tool_bad_option(option, argv);
		else if (omh_parse_size(optarg, &min_size))
			return tool_fail(EXIT_USAGE, "\"%s\" is not a size, such as 8192 or 8K",
					 optarg);
	}
	if (optind == argc)
		return tool_fail(EXIT_USAGE, "run needs a program, as in: omh run -- ./program");
	if (!pattern)
		pattern = setting && *setting ? omh_trace_pattern(setting) : OMH_TRACE_DEFAULT;
	if (!pattern) {
		tool_fail(0, "OMH_TRACE is \"%s\", so %s runs untraced", setting, argv[optind]);
		return launch_exec(argv + optind);
	}
	/* A copy, since the environment is about to change. The library trims its settings too. */
	typed = omh_text_trim(pattern, strlen(pattern));
	pattern = strndupa(typed.start, typed.length);
	if ((status = launch_check(argv[optind], "trace")))
		return status;
	if (set_trace(pattern, argv[optind]) ||
	    set_number(PRELOAD_PID_VARIABLE, (size_t)getpid()) ||
	    set_number(PRELOAD_MIN_SIZE_VARIABLE, min_size) ||
	    set_number(PRELOAD_LINES_VARIABLE, lines) || launch_preload(PRELOAD_LIBRARY) ||
	    (symbols && (launch_preload("libopal_memhooks_ptmalloc.so") ||
			 launch_preload("libopal_memhooks_interpose.so"))))
		return EXIT_NOT_STARTED;
	return launch_exec(argv + optind);
}
