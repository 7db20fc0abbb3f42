/*
 * When a preloaded process starts to trace. The one that omh run became does so at once; its
 * descendants, which are mostly shells and daemons, only if they use MPI.
 */
#include "preload.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contrib/trace/reader.h"
#include "private.h"

/* Or the report would take the silence for a program that releases nothing. */
static void note_blindness(void)
{
	omh_trace(OMH_TRACE_RELEASE, 0, SIZE_MAX, OMH_EVENT_SUPPORT_LOST);
	omh_warn("the trace will not show every release", "omh info says why");
}

/* Whether this process wrote the trace before an exec, with no communication in it. */
static bool is_launcher_trace(const char *path)
{
	static struct reader reader;
	struct reader_event event;
	int result;

	if (reader_open(&reader, path))
		return false;
	do
		result = reader_next(&reader, &event);
	while (result > 0 && reader.process.pid == getpid() && event.kind <= OMH_TRACE_RELEASE);
	reader_close(&reader);
	return !result && reader.process.pid == getpid();
}

/* env, numactl and scripts exec the real program, which takes their place: one file a rank. */
static void drop_launcher_trace(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	char path[PATH_MAX];

	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		ssize_t length =
			readlinkat(dirfd(descriptors), entry->d_name, path, sizeof(path) - 1);
		int fd = atoi(entry->d_name), mode = fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK);
		struct stat status;

		/* The mode is the tracer's own: leave the program's files unopened. */
		if (length <= 0 || mode != (O_WRONLY | O_NONBLOCK) || fstat(fd, &status) ||
		    !S_ISREG(status.st_mode))
			continue;
		path[length] = '\0';
		if (is_launcher_trace(path) && !unlink(path))
			close(fd);
	}
	if (descriptors)
		closedir(descriptors);
}

static bool is_first(void)
{
	const char *pid = getenv(PRELOAD_PID_VARIABLE);

	return pid && atoi(pid) == getpid();
}

static bool is_wanted;

static void start(void)
{
	const int saved_errno = errno;

	if (!getenv(PRELOAD_PID_VARIABLE))
		return;
	is_wanted = true;
	if (is_first())
		drop_launcher_trace();
	if (omh_init())
		omh_warn("the program is not traced", omh_last_error());
	else if (!(omh_support() & OMH_SUPPORT_RELEASE))
		note_blindness();
	errno = saved_errno;
}

bool preload_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
	return is_wanted;
}

/* The constructor of one of the program's libraries may have called MPI before this runs. */
__attribute__((constructor)) static void start_if_first(void)
{
	if (is_first())
		preload_start();
}
