/* Starts a program under a preload. The loader skips a preload in silence, so look first. */
#include "launch.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/launcher.h"
#include "opal_memhooks.h"
#include "tool.h"

#define INTERPRETERS_MAX 4 /* as in the kernel */

static int cannot_run(const char *program, int error)
{
	/* mpirun also looks in the working folder, so people leave out the ./ there. */
	if (error == ENOENT && !strchr(program, '/') && !access(program, X_OK))
		return tool_fail(EXIT_NOT_FOUND, "cannot run %s: it is not on PATH (write ./%s)",
				 program, program);
	return tool_fail(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE,
			 "cannot run %s: %s", program, strerror(error));
}

/* 0 or an errno. */
static int executable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

/* The file that execvp would choose. 0 or an errno. */
static int find_program(const char *name, char path[static PATH_MAX])
{
	const char *folders = getenv("PATH");
	int result = ENOENT;

	snprintf(path, PATH_MAX, "%s", name);
	if (!*name || strchr(name, '/'))
		return executable(name);
	folders = folders ? folders : "/bin:/usr/bin";
	for (int length; folders; folders = folders[length] ? folders + length + 1 : NULL) {
		int error;

		length = (int)strcspn(folders, ":");
		snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name);
		if (!(error = executable(path)))
			return 0;
		result = error == EACCES ? error : result;
	}
	return result;
}

static bool has_soname(int fd, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entry;

	for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
		if (pread(fd, &entry, sizeof(entry), (off_t)(dynamic->p_offset + at)) !=
		    sizeof(entry))
			break;
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

/* A static program names no loader. Neither does the loader itself, but it has a soname. */
static bool is_static(int fd, const Elf64_Ehdr *file)
{
	Elf64_Phdr segment;

	for (size_t i = 0; i < file->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(file->e_phoff + i * sizeof(segment))) != sizeof(segment) ||
		    segment.p_type == PT_INTERP ||
		    (segment.p_type == PT_DYNAMIC && has_soname(fd, &segment)))
			return false;
	return true;
}

static bool gains_privileges(const char *path)
{
	struct stat status;

	return !stat(path, &status) &&
	       ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
		(status.st_mode & S_ISGID && status.st_mode & S_IXGRP &&
		 status.st_gid != getgid()) ||
		(getuid() && getxattr(path, "security.capability", NULL, 0) > 0));
}

/* Why the program would take no preload, or NULL. A script's path becomes its interpreter's. */
static const char *obstacle(char path[static PATH_MAX])
{
	for (int depth = 0; depth <= INTERPRETERS_MAX; depth++) {
		const int fd = open(path, O_RDONLY | O_CLOEXEC);
		union {
			Elf64_Ehdr file;
			char text[256];
		} head = { .text = "" };
		const bool is_elf = fd >= 0 && read(fd, head.text, sizeof(head.text) - 1) > 0 &&
				    !memcmp(head.text, ELFMAG, SELFMAG);
		const char *why = NULL, *name = head.text + 2;

		if (is_elf && head.file.e_ident[EI_CLASS] != ELFCLASS64)
			why = "it is a 32-bit program (build it for 64 bits)";
		else if (is_elf && is_static(fd, &head.file))
			why = "it is statically linked (link it again without -static)";
		if (fd >= 0)
			close(fd);
		if (strncmp(head.text, "#!", 2) != 0)
			return !why && gains_privileges(path)
				       ? "it gains privileges, so the loader ignores preloads (run a plain copy)"
				       : why;
		name += strspn(name, " \t");
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
	}
	return NULL;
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

int launch_check(const char *program, const char *verb)
{
	char path[PATH_MAX];
	const int error = find_program(program, path);
	const char *why;

	if (error)
		return cannot_run(program, error);
	if ((why = obstacle(path)))
		return tool_fail(EXIT_NOT_STARTED, "cannot %s %s: %s", verb, path, why);
	/* exec would only say that the script, which is there, is not. */
	if (*path && executable(path) == ENOENT) {
		const int length = (int)strcspn(path, "\r");

		return tool_fail(
			EXIT_NOT_FOUND, "cannot run %s: its interpreter, %.*s, %s", program, length,
			path,
			path[length]
				? "is followed by a carriage return (convert the DOS line ends)"
				: "is missing");
	}
	return launch_check_settings();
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

int launch_exec(char **argv)
{
	/* Or a program built with AddressSanitizer refuses to start under any preload. */
	const int status = launch_append("ASAN_OPTIONS", "verify_asan_link_order=0");

	if (status)
		return status;
	execvp(argv[0], argv);
	return cannot_run(argv[0], errno);
}
