/* Starts a program under a preload. The loader skips a preload in silence, so look first. */
#include "launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/launcher.h"
#include "components/bridge/job/program.h"
#include "opal_memhooks.h"
#include "tool.h"

static int cannot_run(const char *program, int error)
{
	/* mpirun also looks in the working folder, so people leave out the ./ there. */
	if (error == ENOENT && !strchr(program, '/') && !access(program, X_OK))
		return tool_fail(EXIT_NOT_FOUND, "cannot run %s: it is not on PATH (write ./%s)",
				 program, program);
	return tool_fail(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE,
			 "cannot run %s: %s", program, strerror(error));
}

/* The library is the one judge of settings. This trial writes no trace, and keeps its warnings to
 * itself: the program, which has the preloads, will give the right ones. */
int launch_check_settings(void)
{
	const char *setting = getenv("OMH_TRACE");
	char *trace = setting ? strdup(setting) : NULL;
	const int errors = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
	int error, status;

	unsetenv("OMH_TRACE");
	if (errors >= 0)
		dup2(nowhere, STDERR_FILENO);
	if (!(error = omh_init()))
		omh_finalize();
	if (errors >= 0) {
		dup2(errors, STDERR_FILENO);
		close(errors);
	}
	if (nowhere >= 0)
		close(nowhere);
	status = trace ? launch_set("OMH_TRACE", trace) : 0;
	free(trace);
	return error ? tool_fail(EXIT_NOT_STARTED, "%s", omh_last_error()) : status;
}

int launch_find(const char *program, char path[static PATH_MAX], const char **obstacle)
{
	const int error = program_find(program, path);

	if (error)
		return cannot_run(program, error);
	*obstacle = program_obstacle(path);
	/* exec would only say that the script, which is there, is not. */
	if (*path && program_check(path) == ENOENT) {
		const int length = (int)strcspn(path, "\r");

		return tool_fail(
			EXIT_NOT_FOUND, "cannot run %s: its interpreter, %.*s, %s", program, length,
			path,
			path[length]
				? "is followed by a carriage return (convert the DOS line ends)"
				: "is missing");
	}
	return 0;
}

int launch_check(const char *program, const char *verb)
{
	char path[PATH_MAX];
	const char *obstacle = NULL;
	const int status = launch_find(program, path, &obstacle);

	if (obstacle)
		return tool_fail(EXIT_NOT_STARTED, "cannot %s %s: %s", verb, path, obstacle);
	return status ? status : launch_check_settings();
}

const char *launch_folder(void)
{
	static char folder[PATH_MAX];
	const void *core = dlsym(RTLD_NEXT, "omh_version");
	Dl_info info;

	if (!core || !dladdr(core, &info) || !realpath(info.dli_fname, folder))
		return LIBDIR;
	*strrchr(folder, '/') = '\0';
	return folder;
}

int launch_set(const char *variable, const char *value)
{
	if (setenv(variable, value, 1))
		return tool_fail(EXIT_NOT_STARTED, "cannot set %s: %s", variable, strerror(errno));
	return 0;
}

int launch_append(const char *variable, const char *item)
{
	const char *old = getenv(variable);
	char *list;
	int status;

	if (!old || !*old)
		return launch_set(variable, item);
	list = tool_allocate(strlen(old) + strlen(item) + 2, 1);
	sprintf(list, "%s:%s", old, item);
	status = launch_set(variable, list);
	free(list);
	return status;
}

int launch_preload(const char *library)
{
	const char *folder = launch_folder();
	char path[PATH_MAX + NAME_MAX];
	int status;

	snprintf(path, sizeof(path), "%s/%s", folder, library);
	if (access(path, R_OK))
		return tool_fail(EXIT_NOT_STARTED,
				 "cannot preload %s: %s (was it left out of the build?)", path,
				 strerror(errno));
	if (strchr(folder, ':'))
		return tool_fail(EXIT_NOT_STARTED,
				 "cannot preload %s: the loader takes no colon in a path", path);
	if (!strchr(folder, ' '))
		return launch_append("LD_PRELOAD", path);
	/* LD_PRELOAD is split at spaces; LD_LIBRARY_PATH is not. */
	status = launch_append("LD_LIBRARY_PATH", folder);
	return status ? status : launch_append("LD_PRELOAD", library);
}

int launch_rank(void)
{
	return omh_launcher_read().rank;
}

int launch_become(char **argv)
{
	execvp(argv[0], argv);
	return cannot_run(argv[0], errno);
}

int launch_exec(char **argv)
{
	/* Or a program built with AddressSanitizer refuses to start under most preloads. */
	const int status = launch_append("ASAN_OPTIONS", "verify_asan_link_order=0");

	return status ? status : launch_become(argv);
}
