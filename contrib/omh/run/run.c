/* omh run: becomes the program, so that its output, signals and exit status are its own. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contrib/omh/tool.h"
#include "preload.h"

/* Without the patcher, only the interposers see releases. */
#ifndef NEEDS_SYMBOLS
#define NEEDS_SYMBOLS false
#endif

/* As env and timeout have them. */
enum {
	EXIT_NOT_STARTED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

static const char usage[] =
	"Usage: [mpirun ...] omh run [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs PROGRAM, and records the memory that it releases and the buffers that it gives\n"
	"to MPI, for omh report.\n\n"
	"  -o, --output FILE  the trace (default: $OMH_TRACE, or omh-%n.%r.trace), where\n"
	"                     %n is the program's name, %r its rank and %p its pid\n"
	"  --malloc           also record every malloc and free, which makes a large trace\n\n"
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

static int preload(const char *folder, const char *library)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, library);
	if (access(path, R_OK))
		return tool_fail(-1, "cannot preload %s: %s (was it left out of the build?)", path,
				 strerror(errno));
	if (strchr(folder, ':'))
		return tool_fail(-1, "cannot preload %s: the loader takes no colon in a path",
				 path);
	/* LD_PRELOAD is split at spaces; LD_LIBRARY_PATH is not. */
	if (strchr(folder, ' ') ? append("LD_LIBRARY_PATH", folder) || append("LD_PRELOAD", library)
				: append("LD_PRELOAD", path))
		return tool_fail(-1, "%s", strerror(errno));
	return 0;
}

/* The libraries lie beside the core, whether in the build tree or wherever that was installed. */
static int set_preload(bool symbols)
{
	void *core = dlsym(RTLD_NEXT, "omh_version");
	char folder[PATH_MAX] = LIBDIR;
	Dl_info info;

	if (core && dladdr(core, &info) && realpath(info.dli_fname, folder))
		*strrchr(folder, '/') = '\0';
	return preload(folder, PRELOAD_LIBRARY) ||
	       (symbols && (preload(folder, "libopal_memhooks_ptmalloc.so") ||
			    preload(folder, "libopal_memhooks_interpose.so")));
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

/* Whether the file is a program that names no loader, and so takes no preload. */
static bool is_static(const char *path)
{
	int fd = open(path, O_RDONLY);
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	bool result;

	if (fd < 0)
		return false;
	result = read(fd, &file, sizeof(file)) == sizeof(file) &&
		 !memcmp(file.e_ident, ELFMAG, SELFMAG) && file.e_ident[EI_CLASS] == ELFCLASS64 &&
		 file.e_type == ET_EXEC;
	for (size_t i = 0; result && i < file.e_phnum; i++)
		result = pread(fd, &segment, sizeof(segment),
			       (off_t)(file.e_phoff + i * sizeof(segment))) == sizeof(segment) &&
			 segment.p_type != PT_INTERP;
	close(fd);
	return result;
}

static int check_program(const char *name)
{
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", name);
	for (int length; folders; folders = folders[length] ? folders + length + 1 : NULL) {
		length = (int)strcspn(folders, ":");
		snprintf(path, sizeof(path), "%.*s%s%s", length, folders, length ? "/" : "", name);
		if (!access(path, X_OK))
			break;
	}
	return is_static(path) ? tool_fail(-1, "cannot trace %s: it is statically linked", path)
			       : 0;
}

int omh_run_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "malloc", no_argument, NULL, 'm' },
						 { "output", required_argument, NULL, 'o' },
						 { 0 } };
	const char *pattern = getenv("OMH_TRACE");
	bool symbols = NEEDS_SYMBOLS;
	int option;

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
	if (check_program(argv[optind]) ||
	    set_trace(pattern && *pattern ? pattern : "omh-%n.%r.trace") || set_preload(symbols))
		return EXIT_NOT_STARTED;
	/* Or a program built with AddressSanitizer refuses to start under any preload. */
	append("ASAN_OPTIONS", "verify_asan_link_order=0");
	execvp(argv[optind], argv + optind);
	return tool_fail(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE,
			 "cannot run %s: %s", argv[optind], strerror(errno));
}
