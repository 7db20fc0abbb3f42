/*
 * Hooks put records in a lock-free ring. Whichever thread finds the ring half full, or the file out
 * of date, takes the writer lock and writes them out as text. Nobody waits for the writer lock
 * without a deadline.
 */
#include "base/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "component.h"

#define RING_SIZE 8192u
#define FRESH_NS 100000000u	/* an event this long after the last write causes the next */
#define PATIENCE_NS 1000000000u /* for room in the ring, before records are dropped */
#define PIPE_PATIENCE_MS 5000
#define HIGH_FD 200 /* clear of the numbers that hosts and shells count on */

extern char *__progname; /* glibc, musl and Darwin all have it */

static struct record {
	_Atomic uint64_t stamp; /* its position + 1, once it is filled in */
	uint64_t ns;
	uintptr_t start;
	size_t length;
	unsigned kind, detail;
} ring[RING_SIZE];
static _Atomic uint64_t head, tail, stuck_at, dropped, written_ns;
static atomic_bool on, writer_lock;

/* The writer lock guards these. */
static struct {
	int fd, error;
	pid_t pid;
	struct stat identity;
	uint64_t epoch_ns, last_ns;
	char pattern[PATH_MAX], rank[10];
	bool per_process;
} file = { .fd = -1 };
static char text[32768];
static size_t used;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* ---- Text, without stdio ---- */

static void put_char(char c)
{
	if (used < sizeof(text) - 1)
		text[used++] = c;
}

static void put(const char *string)
{
	while (*string)
		put_char(*string++);
}

static void put_number(const char *label, uint64_t value, unsigned base)
{
	char digits[21] = "", *first = digits + 20;

	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	put(label);
	put(first);
}

/* Percent-encoded, so that no name can end a field or a line. */
static void put_name(const char *label, const char *name)
{
	put(label);
	for (size_t i = 0; name && name[i] && i < 255; i++) {
		unsigned char c = (unsigned char)name[i];

		if (c > ' ' && c < 127 && !strchr("%,/", c))
			put_char(name[i]);
		else
			put_number(c < 16 ? "%0" : "%", c, 16);
	}
}

/* Threads reach the ring a little out of order; the file's clock never runs backwards. */
static void put_time(const char *label, uint64_t ns)
{
	if (ns > file.last_ns)
		file.last_ns = ns;
	put_number(label, file.last_ns - file.epoch_ns, 10);
}

static void put_record(const struct record *record)
{
	static const char *const names[] = { OMH_TRACE_NAMES };
	bool is_event = record->kind <= OMH_TRACE_RELEASE;
	uintptr_t last = record->start + record->length - 1, align = record->start | 1u << 20;

	align &= -align;
	if (last < record->start)
		last = UINTPTR_MAX;
	if (is_event && record->detail & OMH_EVENT_MALLOC)
		put(record->kind == OMH_TRACE_ALLOC ? "malloc" : "free");
	else
		put(names[record->kind]);
	put_number(" => [0x", record->start, 16);
	put_number(", 0x", last, 16);
	put_number("], # size:", last - record->start + 1, 10);
	put_number(", align:", align >> 20 ? 1 : align >> 10 ? align >> 10 : align, 10);
	put(align >> 20 ? "M" : align >> 10 ? "K" : "");
	put_time(", ns:", record->ns);
	if (record->detail)
		put_number(is_event || record->kind == OMH_TRACE_INVALIDATE ? ", flags:0x"
									    : ", access:0x",
			   record->detail, 16);
	put("\n");
}

/* ---- The file ---- */

/* The host may have closed the descriptor, and given its number to a file of its own. */
static bool file_is_ours(void)
{
	struct stat now;

	return !fstat(file.fd, &now) && now.st_dev == file.identity.st_dev &&
	       now.st_ino == file.identity.st_ino;
}

static void write_text(void)
{
	struct pollfd room = { .fd = file.fd, .events = POLLOUT };

	if (!file.error && !file_is_ours())
		file.error = EBADF;
	for (size_t done = 0; done < used && !file.error;) {
		ssize_t count = write(file.fd, text + done, used - done);

		if (count > 0)
			done += (size_t)count;
		else if (count == 0 || (errno != EAGAIN && errno != EINTR))
			file.error = count ? errno : ENOSPC;
		else if (!poll(&room, 1, PIPE_PATIENCE_MS))
			file.error = EAGAIN;
	}
	used = 0;
}

/* A regular file's lock is left to pass through fork and exec: it keeps descendants out. */
static int claim(const char *path, int flags)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | flags, 0666), error = 0;
	bool regular;

	if (fd < 0)
		return errno;
	fstat(fd, &file.identity);
	regular = S_ISREG(file.identity.st_mode);
	if (!S_ISCHR(file.identity.st_mode) && flock(fd, LOCK_EX | LOCK_NB) &&
	    (errno == EWOULDBLOCK || file.identity.st_size))
		error = regular ? EEXIST : EBUSY;
	else if (regular && ftruncate(fd, 0))
		error = errno;
	else if ((file.fd = fcntl(fd, regular ? F_DUPFD : F_DUPFD_CLOEXEC, HIGH_FD)) < 0 &&
		 (file.fd = dup(fd)) < 0)
		error = EMFILE;
	close(fd);
	return error;
}

static void create_file(void)
{
	char host[256] = "";

	for (const char *c = file.pattern; *c; c++) {
		if (*c != '%' || *++c == '%')
			put_char(*c);
		else if (*c == 'p')
			put_number("", (uint64_t)file.pid, 10);
		else if (*c == 'r')
			put(*file.rank ? file.rank : "0");
		else
			put_name("", __progname);
	}
	for (int attempt = 0; attempt < 100; attempt++) {
		text[used] = '\0';
		file.error = claim(text, attempt ? O_EXCL : 0);
		if (file.error != EEXIST)
			break;
		put_number(".", (uint64_t)(attempt ? attempt : file.pid), 10);
	}
	used = 0;
	gethostname(host, sizeof(host) - 1);
	put_number(OMH_TRACE_MAGIC "1\nprocess => # pid:", (uint64_t)file.pid, 10);
	if (*file.rank)
		put_name(", rank:", file.rank);
	put_number(", page:", omh_page_size, 10);
	put_name(", host:", host);
	put_name(", program:", __progname);
	put("\n");
	write_text();
}

/* strerror may allocate. */
static const char *cause(int error)
{
	return error == ENOSPC || error == EDQUOT ? "the disk or the quota is full"
	       : error == EFBIG	 ? "the file-size limit is reached (raise it with ulimit -f)"
	       : error == EPIPE	 ? "the reader has closed the pipe"
	       : error == EAGAIN ? "the reader of the pipe has stopped reading"
	       : error == EBADF	 ? "the program has closed the trace's file descriptor"
				 : "the file cannot be written";
}

/* ---- What the owner of the writer lock does ---- */

static void drain(void)
{
	uint64_t at = atomic_load(&tail), lost;
	bool failed_before = file.error;

	if (file.fd < 0 && !file.error && at != atomic_load(&head))
		create_file();
	if (file.fd < 0 && !file.error)
		return;
	/* Pairs with the release in omh_trace(). One lap at most, or this thread never gets out. */
	for (uint64_t stop = at + RING_SIZE;
	     at < stop &&
	     atomic_load_explicit(&ring[at % RING_SIZE].stamp, memory_order_acquire) == at + 1;) {
		put_record(&ring[at % RING_SIZE]);
		/* Pairs with the acquire in reserve(). */
		atomic_store_explicit(&tail, ++at, memory_order_release);
		if (used > sizeof(text) - 256)
			write_text();
	}
	if ((lost = atomic_exchange(&dropped, 0))) {
		put_number("dropped => # count:", lost, 10);
		put("\n");
	}
	write_text();
	atomic_store(&written_ns, now_ns());
	if (file.error && !failed_before) {
		atomic_store(&on, false);
		omh_warn("the trace is cut short", cause(file.error));
	}
}

static void finish(void)
{
	drain();
	atomic_fetch_add(&dropped, atomic_load(&head) - atomic_load(&tail));
	if (file.fd < 0)
		return;
	drain();
	put_time("end => # ns:", now_ns());
	put("\n");
	write_text();
}

/* Runs job, unless the writer lock is in use, with no cancellation, SIGPIPE or SIGXFSZ for the
 * host. */
static bool with_writer_lock(void (*job)(void))
{
	static const int provoked[] = { SIGPIPE, SIGXFSZ };
	sigset_t all, mask, before, after;
	int cancel_state, taken;
	bool have_writer_lock;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* A child that has not run the fork handlers still has its parent's records. */
	have_writer_lock = !atomic_load(&writer_lock) && getpid() == file.pid &&
			   !atomic_exchange(&writer_lock, true);
	if (have_writer_lock) {
		sigpending(&before);
		job();
		for (int i = 0; i < 2 && file.error && !sigpending(&after); i++) {
			if (!sigismember(&after, provoked[i]) || sigismember(&before, provoked[i]))
				continue;
			sigemptyset(&all);
			sigaddset(&all, provoked[i]);
			sigwait(&all, &taken);
		}
		atomic_store(&writer_lock, false);
	}
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return have_writer_lock;
}

static bool await_writer_lock(void (*job)(void))
{
	uint64_t deadline = now_ns() + 10 * (uint64_t)PATIENCE_NS;

	while (!with_writer_lock(job)) {
		if (getpid() != file.pid || now_ns() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

/* ---- The interface ---- */

static bool reserve(uint64_t *at, uint64_t ns, bool nested)
{
	for (;;) {
		/* Pairs with the release in drain(). */
		uint64_t oldest = atomic_load_explicit(&tail, memory_order_acquire);

		*at = atomic_load(&head);
		if (*at - oldest < RING_SIZE) {
			if (atomic_compare_exchange_weak(&head, at, *at + 1))
				return true;
		} else if (nested || atomic_load(&stuck_at) == oldest + 1 || !omh_trace_is_on()) {
			return false;
		} else if (now_ns() - ns > PATIENCE_NS) {
			atomic_store(&stuck_at, oldest + 1);
		} else if (!with_writer_lock(drain) || atomic_load(&tail) == oldest) {
			sched_yield();
		}
	}
}

void omh_trace(enum omh_trace_kind kind, uintptr_t start, size_t length, unsigned detail)
{
	if (!omh_trace_is_on() || !length)
		return;

	int saved_errno = errno;
	bool nested = omh_os_word(OMH_WORD_IN_TRACE);
	uint64_t ns = now_ns(), at;

	omh_os_set_word(OMH_WORD_IN_TRACE, true);
	if (reserve(&at, ns, nested)) {
		struct record *record = &ring[at % RING_SIZE];

		record->ns = ns;
		record->start = start;
		record->length = length;
		record->kind = kind;
		record->detail = detail;
		/* Pairs with the acquire in drain(). */
		atomic_store_explicit(&record->stamp, at + 1, memory_order_release);
	} else {
		atomic_fetch_add(&dropped, 1);
	}
	if (!nested && (at % (RING_SIZE / 2) == 0 || ns > atomic_load(&written_ns) + FRESH_NS))
		with_writer_lock(drain);
	omh_os_set_word(OMH_WORD_IN_TRACE, nested);
	errno = saved_errno;
}

bool omh_trace_is_on(void)
{
	/* Pairs with the store in omh_trace_open(). */
	return atomic_load_explicit(&on, memory_order_acquire);
}

static const char *requested; /* under the life-cycle lock */

static void start(void)
{
	static const char *const ranks[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
					     "PALS_RANKID", "SLURM_PROCID" };
	struct stat now;

	if (file_is_ours()) {
		/* A second omh_init carries on where the first one's trace ended. */
		if (!file.error && !strcmp(requested, file.pattern) && !fstat(file.fd, &now) &&
		    now.st_nlink)
			return;
		close(file.fd);
	}
	file.fd = -1;
	file.epoch_ns = file.last_ns = now_ns();
	memcpy(file.pattern, requested, strlen(requested) + 1);
	file.rank[0] = '\0';
	for (size_t i = 0; i < sizeof(ranks) / sizeof(*ranks) && !*file.rank; i++) {
		const char *rank = getenv(ranks[i]);

		if (rank && strlen(rank) < sizeof(file.rank) && !rank[strspn(rank, "0123456789")])
			memcpy(file.rank, rank, strlen(rank) + 1);
	}
	create_file();
}

int omh_trace_open(const char *pattern)
{
	if (strlen(pattern) >= sizeof(file.pattern))
		return omh_set_error(-ENAMETOOLONG, "the name in OMH_TRACE is too long");
	file.per_process = false;
	for (const char *c = strchr(pattern, '%'); c; c = strchr(c + 2, '%')) {
		if (!c[1] || !strchr("%npr", c[1]))
			return omh_set_error(
				-EINVAL,
				"OMH_TRACE=%s has an unknown placeholder: use %%r (rank), %%p (pid), %%n (program) or %%%%",
				pattern);
		file.per_process |= c[1] == 'p';
	}
	if (file.pid != getpid()) /* a late hook of the last trace may be reading it */
		file.pid = getpid();
	requested = pattern;
	if (!await_writer_lock(start))
		return omh_set_error(-EBUSY, "the last trace is still being written");
	if (file.error)
		return omh_set_error(-file.error, "cannot write the trace %s: %s", pattern,
				     file.error == ENXIO ? "nothing is reading the pipe"
							 : strerror(file.error));
	atomic_store(&on, true);
	return 0;
}

/* The file stays open, and so locked, until the process ends. */
__attribute__((destructor)) void omh_trace_close(void)
{
	if (atomic_exchange(&on, false))
		await_writer_lock(finish);
}

/* The child's own file is created with its first records. */
void omh_trace_forked(void)
{
	if (!file.pid)
		return;
	if (!S_ISREG(file.identity.st_mode) && file_is_ours())
		close(file.fd);
	file.fd = -1;
	file.pid = getpid();
	file.epoch_ns = file.last_ns = now_ns();
	used = 0;
	atomic_store(&tail, atomic_load(&head));
	atomic_store(&dropped, 0);
	atomic_store(&written_ns, file.epoch_ns);
	atomic_store(&writer_lock, false);
	if (!file.per_process)
		atomic_store(&on, false);
}
