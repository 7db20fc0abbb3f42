/* omh run: becomes the program, so that its output, signals and exit status are its own. */
#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload.h"
#include "tool.h"

/* As env and timeout have them. */
enum {
	EXIT_NOT_STARTED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

static const char usage[] =
	"Usage: [mpirun ...] omh run [-o FILE] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs PROGRAM, and records the memory that it releases and the buffers that it gives\n"
	"to MPI, for omh report.\n\n"
	"  -o, --output FILE  the trace (default: $OMH_TRACE, or omh-%n.%r.trace), where\n"
	"                     %n is the program's name, %r its rank and %p its pid\n\n"
	"The exit status is the program's; or 125 if omh fails, 126 if the program cannot be\n"
	"run, and 127 if it is not found.\n";

/* Adds to the end of a list in the environment. */
static int append(const char *variable, const char *item)
{
	const char *old = getenv(variable);
	char *list;
	int result;

	if (!old || !*old)
		return setenv(variable, item, 1);
	if (asprintf(&list, "%s:%s", old, item) < 0)
		return -1;
	result = setenv(variable, list, 1);
	free(list);
	return result;
}

/* The library lies beside the core, whether in the build tree or wherever that was installed. */
static int set_preload(void)
{
	void *core = dlsym(RTLD_NEXT, "omh_version");
	char folder[PATH_MAX] = LIBDIR, path[PATH_MAX + sizeof(PRELOAD_LIBRARY)];
	Dl_info info;

	if (core && dladdr(core, &info) && realpath(info.dli_fname, folder))
		*strrchr(folder, '/') = '\0';
	snprintf(path, sizeof(path), "%s/" PRELOAD_LIBRARY, folder);
	if (access(path, R_OK))
		return tool_fail(-1,
				 "cannot read %s: %s (omh run needs a build with shared libraries)",
				 path, strerror(errno));
	if (strchr(folder, ':'))
		return tool_fail(-1, "cannot preload %s: the loader takes no colon in a path",
				 path);
	/* LD_PRELOAD is split at spaces; LD_LIBRARY_PATH is not. */
	if (strchr(folder, ' ')
		    ? append("LD_LIBRARY_PATH", folder) || append("LD_PRELOAD", PRELOAD_LIBRARY)
		    : append("LD_PRELOAD", path))
		return tool_fail(-1, "%s", strerror(errno));
	return 0;
}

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
	if (setenv("OMH_TRACE", absolute, 1) || setenv(PRELOAD_PID_VARIABLE, pid, 1))
		return tool_fail(-1, "%s", strerror(errno));
	return 0;
}

int omh_run_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "output", required_argument, NULL, 'o' },
						 { 0 } };
	const char *pattern = getenv("OMH_TRACE");
	int option;

	while ((option = getopt_long(argc, argv, "+:ho:", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option != 'o')
			return tool_bad_option(option, argv);
		pattern = optarg;
	}
	if (optind == argc)
		return tool_fail(EXIT_USAGE, "run needs a program, as in: omh run -- ./program");
	if (set_trace(pattern && *pattern ? pattern : "omh-%n.%r.trace") || set_preload())
		return EXIT_NOT_STARTED;
	/* Or a program built with AddressSanitizer refuses to start under any preload. */
	append("ASAN_OPTIONS", "verify_asan_link_order=0");
	execvp(argv[optind], argv + optind);
	return tool_fail(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE,
			 "cannot run %s: %s", argv[optind], strerror(errno));
}
