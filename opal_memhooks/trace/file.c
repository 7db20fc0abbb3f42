/* Claims the trace's file and writes to it, whatever the host does with its descriptors. */
#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/high_fd.h"
#include "private.h"
#include "trace/name.h"
#include "trace/trace.h"

#define PIPE_PATIENCE_MS 5000

extern char *__progname; /* glibc, musl and Darwin all have it */

static char text[32768], pattern[PATH_MAX];
static struct omh_trace_origin origin;
static struct stat identity;

struct omh_trace_file omh_trace_file = { .fd = -1, .output = { text, sizeof(text), 0 } };
static struct omh_trace_file *const file = &omh_trace_file;

/* The host may have closed the descriptor, and given its number to a file of its own. */
static bool is_ours(void)
{
	struct stat now;

	return !fstat(file->fd, &now) && now.st_dev == identity.st_dev &&
	       now.st_ino == identity.st_ino;
}

void omh_trace_file_write(void)
{
	struct pollfd room = { .fd = file->fd, .events = POLLOUT };

	if (!file->error && !is_ours())
		file->error = EBADF;
	for (size_t done = 0; done < file->output.used && !file->error;) {
		ssize_t count = write(file->fd, text + done, file->output.used - done);

		if (count > 0)
			done += (size_t)count;
		else if (count == 0 || (errno != EAGAIN && errno != EINTR))
			file->error = count ? errno : ENOSPC;
		else if (!poll(&room, 1, PIPE_PATIENCE_MS))
			file->error = EAGAIN;
	}
	file->output.used = 0;
}

/* A regular file's lock is left to pass through fork and exec: it keeps descendants out. */
static int claim(const char *path, int flags)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | flags, 0666), error = 0;
	bool regular;

	if (fd < 0)
		return errno;
	fstat(fd, &identity);
	regular = S_ISREG(identity.st_mode);
	if (!S_ISCHR(identity.st_mode) && flock(fd, LOCK_EX | LOCK_NB) &&
	    (errno == EWOULDBLOCK || identity.st_size))
		error = regular ? EEXIST : EBUSY;
	else if (regular && ftruncate(fd, 0))
		error = errno;
	else if ((file->fd = fcntl(fd, regular ? F_DUPFD : F_DUPFD_CLOEXEC, OMH_HIGH_FD)) < 0 &&
		 (file->fd = dup(fd)) < 0)
		error = EMFILE;
	close(fd);
	return error;
}

static void put_known(const char *label, const char *name)
{
	if (*name)
		omh_put_name(&file->output, label, name);
}

static void put_process(void)
{
	struct omh_output *const output = &file->output;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	omh_put_number(output, "process => # pid:", (uint64_t)getpid(), 10);
	put_known(", rank:", origin.rank);
	put_known(", ranks:", origin.ranks);
	put_known(", job:", origin.job);
	put_known(", launch:", origin.launch);
	omh_put_number(output,
		       ", began:", (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
		       10);
	omh_put_number(output, ", page:", omh_page_size, 10);
	omh_put_name(output, ", host:", origin.host);
	omh_put_name(output, ", program:", __progname);
	omh_put(output, "\n");
}

void omh_trace_file_create(void)
{
	omh_trace_make_name(&file->output, pattern, &origin, __progname);
	for (int attempt = 0; attempt < 100; attempt++) {
		file->error = claim(text, attempt ? O_EXCL : 0);
		if (file->error != EEXIST)
			break;
		omh_put_number(&file->output, ".", (uint64_t)(attempt ? attempt : getpid()), 10);
	}
	file->output.used = 0;
	omh_put(&file->output, OMH_TRACE_MAGIC "1\n");
	put_process();
	omh_trace_file_write();
}

bool omh_trace_file_open(const char *requested)
{
	struct stat now;

	if (is_ours()) {
		/* A second omh_init carries on where the first one's trace ended. */
		if (!file->error && !strcmp(requested, pattern) && !fstat(file->fd, &now) &&
		    now.st_nlink)
			return false;
		close(file->fd);
	}
	file->fd = -1;
	memcpy(pattern, requested, strlen(requested) + 1);
	omh_trace_read_origin(&origin);
	omh_trace_file_create();
	return true;
}

/* strerror may allocate. */
const char *omh_trace_file_cause(void)
{
	const int error = file->error;

	return error == ENOSPC || error == EDQUOT ? "the disk or the quota is full"
	       : error == EFBIG	 ? "the file-size limit is reached (raise it with ulimit -f)"
	       : error == EPIPE	 ? "the reader has closed the pipe"
	       : error == EAGAIN ? "the reader of the pipe has stopped reading"
	       : error == EBADF	 ? "the program has closed the trace's file descriptor"
				 : "the file cannot be written";
}

void omh_trace_file_forked(void)
{
	if (!S_ISREG(identity.st_mode) && is_ours())
		close(file->fd);
	file->fd = -1;
	file->output.used = 0;
}
