/*
 * The ranks of a launch share a file, to which each adds its verdict as one byte. Each holds a read
 * lock on PRESENT until it leaves, so the one that can have a write lock there is the last.
 */
#include "finish.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/launcher.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"

#define POLL_US 100000

enum {
	DOOR,
	PRESENT
}; /* the bytes that are locked; DOOR is held while joining or leaving */

static char path[PATH_MAX];
static int fd = -1;

static bool lock(int command, short type, off_t byte)
{
	return !fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 });
}

static bool is_alone(void)
{
	const bool answer = lock(F_SETLK, F_WRLCK, PRESENT);

	lock(F_SETLK, F_RDLCK, PRESENT);
	return answer;
}

int finish_join(const char *temporary_folder)
{
	const struct omh_launcher launcher = omh_launcher_read();
	struct stat status = { 0 };

	if (launcher.rank < 0)
		return 0;
	snprintf(path, sizeof(path), "%s/omh-check.%ju.%" PRIx64, temporary_folder,
		 (uintmax_t)getuid(), launcher.identity + omh_launcher_proxy());
	/* Again, if the last of the others has just removed it. */
	while (!status.st_nlink) {
		if (fd >= 0)
			close(fd);
		fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (fd < 0 || fstat(fd, &status))
			break;
		errno = EEXIST;
		if (status.st_uid != getuid() || status.st_nlink > 1 || !S_ISREG(status.st_mode) ||
		    !lock(F_SETLKW, F_WRLCK, DOOR) || fstat(fd, &status))
			break;
		/* What a launch that was killed has left does not count. */
		if (status.st_nlink && (!is_alone() || !ftruncate(fd, 0)) &&
		    lock(F_SETLK, F_UNLCK, DOOR))
			return 0;
	}
	return tool_fail(EXIT_NOT_STARTED, "cannot share %s with the other ranks: %s (set TMPDIR)",
			 path, strerror(errno));
}

/* ---- Ranks that were spawned, or started without omh check ---- */

static FILE *open_about(pid_t pid, const char *what)
{
	char name[64];

	snprintf(name, sizeof(name), "/proc/%d/%s", pid, what);
	return fopen(name, "re");
}

static pid_t parent_of(pid_t pid)
{
	FILE *status = open_about(pid, "status");
	char line[256];
	pid_t parent = 0;

	while (status && !parent && fgets(line, sizeof(line), status))
		if (!strncmp(line, "PPid:", 5))
			parent = atoi(line + 5);
	if (status)
		fclose(status);
	return parent;
}

/* The launchers that end a job for one failure speak PMIx. Their helpers, such as ssh, do not. */
static bool is_rank(pid_t pid)
{
	FILE *variables = open_about(pid, "environ");
	char *entry = NULL;
	size_t size = 0;
	bool answer = false;

	while (variables && !answer && getdelim(&entry, &size, '\0', variables) > 0)
		answer = !strncmp(entry, "PMIX_RANK=", strlen("PMIX_RANK="));
	if (variables)
		fclose(variables);
	free(entry);
	return answer;
}

static bool is_omh(pid_t pid)
{
	struct stat ours, theirs;
	char name[64];

	snprintf(name, sizeof(name), "/proc/%d/exe", pid);
	return !stat("/proc/self/exe", &ours) && !stat(name, &theirs) &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Of two that are omh, only one waits for the other. */
static void wait_for_other_ranks(void)
{
	pid_t own = getpid(), launcher = getppid();
	DIR *processes = opendir("/proc");

	/* A script may stand between. */
	for (; is_rank(launcher); launcher = parent_of(launcher))
		own = launcher;
	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		const pid_t pid = atoi(entry->d_name);

		while (pid && pid != own && parent_of(pid) == launcher && is_rank(pid) &&
		       (pid > own || !is_omh(pid)))
			usleep(POLL_US);
	}
	if (processes)
		closedir(processes);
}

/* ---- Leaving ---- */

static int worst_verdict(unsigned *count)
{
	int worst = 0;
	char verdict;

	for (*count = 0; pread(fd, &verdict, 1, *count) == 1; ++*count)
		if (verdict && worst != EXIT_FAILURE)
			worst = (unsigned char)verdict;
	return worst;
}

/* As the last of this node. */
static int speak_for_all(void)
{
	const struct omh_launcher launcher = omh_launcher_read();
	unsigned count;
	int worst = worst_verdict(&count);

	if (worst && count < launcher.ranks && launcher.node_ranks < launcher.ranks)
		return tool_fail(
			0,
			"the job has ranks on other hosts, which a failure here could end "
			"early, so the exit status is not %d but the program's (see --json)",
			worst);
	if (!worst)
		return 0;
	lock(F_SETLK, F_UNLCK, DOOR);
	wait_for_other_ranks();
	lock(F_SETLKW, F_WRLCK, DOOR);
	return worst_verdict(&count);
}

int finish_leave(int verdict, int program_status)
{
	const int own = verdict == EXIT_FAILURE || !program_status ? verdict : program_status;
	int status = program_status ? own : 0;

	if (fd < 0)
		return own;
	lock(F_SETLKW, F_WRLCK, DOOR);
	if (write(fd, &(char){ (char)verdict }, 1) != 1)
		status = own;
	if (is_alone()) {
		status = status ? status : speak_for_all();
		unlink(path);
	}
	close(fd);
	return status;
}
