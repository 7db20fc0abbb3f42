/*
 * Hooks put records in a lock-free ring. Whichever thread finds the ring half full, or the file out
 * of date, takes the writer lock and writes them out as text. Nobody waits for the writer lock
 * without a deadline.
 */
#include "trace/trace.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "trace/file.h"
#include "trace/name.h"

#define RING_SIZE 8192u
#define FRESH_NS 100000000u	/* an event this long after the last write causes the next */
#define PATIENCE_NS 1000000000u /* for room in the ring, before records are dropped */
#define TALLIES_UNWRITTEN 65536u

static struct record {
	_Atomic uint64_t stamp; /* its position + 1, once it is filled in */
	uint64_t ns;
	uintptr_t start;
	size_t length;
	unsigned detail;
	uint16_t kind, site;
} ring[RING_SIZE];
static _Atomic uint64_t head, tail, stuck_at, dropped, written_ns;
static atomic_bool on, writer_lock;

static struct {
	_Atomic uint64_t count, bytes;
} tallies[OMH_TRACE_TALLIES];
static omh_trace_locator *_Atomic locator;

static pid_t pid;
static bool per_process; /* the child of a fork is traced too */

/* The writer lock guards these. */
static struct omh_trace_file *const file = &omh_trace_file;
static struct omh_output *const output = &omh_trace_file.output;
static uint64_t epoch_ns, last_ns;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* ---- What the owner of the writer lock does ---- */

/* Threads reach the ring a little out of order; the file's clock never runs backwards. */
static void put_time(const char *label, uint64_t ns)
{
	if (ns > last_ns)
		last_ns = ns;
	omh_put_number(output, label, last_ns - epoch_ns, 10);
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
		omh_put(output, record->kind == OMH_TRACE_ALLOC ? "malloc" : "free");
	else
		omh_put(output, names[record->kind]);
	omh_put_number(output, " => [0x", record->start, 16);
	omh_put_number(output, ", 0x", last, 16);
	omh_put_number(output, "], # size:", last - record->start + 1, 10);
	omh_put_number(output, ", align:", align >> 20 ? 1 : align >> 10 ? align >> 10 : align, 10);
	omh_put(output, align >> 20 ? "M" : align >> 10 ? "K" : "");
	put_time(", ns:", record->ns);
	if (record->detail)
		omh_put_number(output,
			       is_event || record->kind == OMH_TRACE_INVALIDATE ? ", flags:0x"
										: ", access:0x",
			       record->detail, 16);
	if (record->site)
		omh_put_number(output, ", site:", record->site, 10);
	omh_put(output, "\n");
}

/* Takes the counter's value, and says whether there was any. */
static bool put_count(const char *label, _Atomic uint64_t *counter)
{
	const uint64_t count = atomic_exchange(counter, 0);

	if (count)
		omh_put_number(output, label, count, 10);
	return count;
}

static void put_counts(void)
{
	static const char *const labels[] = { "small => # count:", "packed => # count:" };

	if (put_count("dropped => # count:", &dropped))
		omh_put(output, "\n");
	for (size_t i = 0; i < OMH_TRACE_TALLIES; i++) {
		if (!put_count(labels[i], &tallies[i].count))
			continue;
		put_count(", bytes:", &tallies[i].bytes);
		omh_put(output, "\n");
	}
}

static void drain(const void *unused)
{
	uint64_t at = atomic_load(&tail);
	bool failed_before = file->error;

	(void)unused;
	if (file->fd < 0 && !file->error && at != atomic_load(&head))
		omh_trace_file_create();
	if (file->fd < 0 && !file->error)
		return;
	/* Pairs with the release in omh_trace_at(). One lap at most, or this thread never gets out.
	 */
	for (uint64_t stop = at + RING_SIZE;
	     at < stop &&
	     atomic_load_explicit(&ring[at % RING_SIZE].stamp, memory_order_acquire) == at + 1;) {
		put_record(&ring[at % RING_SIZE]);
		/* Pairs with the acquire in reserve(). */
		atomic_store_explicit(&tail, ++at, memory_order_release);
		if (output->used > output->size - 512)
			omh_trace_file_write();
	}
	put_counts();
	omh_trace_file_write();
	atomic_store(&written_ns, now_ns());
	if (file->error && !failed_before) {
		atomic_store(&on, false);
		omh_warn("the trace is cut short", omh_trace_file_cause());
	}
}

struct note {
	const char *head, *name;
};

static void put_note(const void *argument)
{
	const struct note *note = argument;

	if (file->fd < 0 && !file->error)
		omh_trace_file_create();
	omh_put_name(output, note->head, note->name);
	omh_put(output, "\n");
	drain(NULL);
}

static void finish(const void *unused)
{
	drain(unused);
	atomic_fetch_add(&dropped, atomic_load(&head) - atomic_load(&tail));
	if (file->fd < 0)
		return;
	drain(unused);
	put_time("end => # ns:", now_ns());
	omh_put(output, "\n");
	omh_trace_file_write();
}

/* Runs job, unless the writer lock is in use, with no cancellation, SIGPIPE or SIGXFSZ for the
 * host. */
static bool with_writer_lock(void (*job)(const void *), const void *argument)
{
	static const int provoked[] = { SIGPIPE, SIGXFSZ };
	sigset_t all, mask, before, after;
	int cancel_state, taken;
	bool have_writer_lock;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* A child that has not run the fork handlers still has its parent's records. */
	have_writer_lock = !atomic_load(&writer_lock) && getpid() == pid &&
			   !atomic_exchange(&writer_lock, true);
	if (have_writer_lock) {
		sigpending(&before);
		job(argument);
		for (int i = 0; i < 2 && file->error && !sigpending(&after); i++) {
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

static bool await_writer_lock(void (*job)(const void *), const void *argument)
{
	uint64_t deadline = now_ns() + 10 * (uint64_t)PATIENCE_NS;

	while (!with_writer_lock(job, argument)) {
		if (getpid() != pid || now_ns() > deadline)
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
		} else if (!with_writer_lock(drain, NULL) || atomic_load(&tail) == oldest) {
			sched_yield();
		}
	}
}

void omh_trace_at(enum omh_trace_kind kind, uintptr_t start, size_t length, unsigned detail,
		  uint16_t site)
{
	if (!omh_trace_is_on() || !length)
		return;

	int saved_errno = errno;
	bool nested = omh_os_word(OMH_WORD_IN_TRACE);
	omh_trace_locator *const locate = atomic_load(&locator);
	uint64_t ns = now_ns(), at;

	omh_os_set_word(OMH_WORD_IN_TRACE, true);
	if (kind == OMH_TRACE_RELEASE && locate && !nested)
		site = locate(start, length, detail);
	if (reserve(&at, ns, nested)) {
		struct record *record = &ring[at % RING_SIZE];

		record->ns = ns;
		record->start = start;
		record->length = length;
		record->kind = (uint16_t)kind;
		record->site = site;
		record->detail = detail;
		/* Pairs with the acquire in drain(). */
		atomic_store_explicit(&record->stamp, at + 1, memory_order_release);
	} else {
		atomic_fetch_add(&dropped, 1);
	}
	if (!nested && (at % (RING_SIZE / 2) == 0 || ns > atomic_load(&written_ns) + FRESH_NS))
		with_writer_lock(drain, NULL);
	omh_os_set_word(OMH_WORD_IN_TRACE, nested);
	errno = saved_errno;
}

void omh_trace(enum omh_trace_kind kind, uintptr_t start, size_t length, unsigned detail)
{
	if (omh_trace_is_on())
		omh_trace_at(kind, start, length, detail, 0);
}

void omh_trace_locate_with(omh_trace_locator *function)
{
	atomic_store(&locator, function);
}

void omh_trace_tally(enum omh_trace_tally which, size_t bytes)
{
	const int saved_errno = errno;

	if (!omh_trace_is_on())
		return;
	atomic_fetch_add(&tallies[which].bytes, bytes);
	if (atomic_fetch_add(&tallies[which].count, 1) >= TALLIES_UNWRITTEN)
		with_writer_lock(drain, NULL);
	errno = saved_errno;
}

void omh_trace_note(const char *head, const char *name)
{
	const int saved_errno = errno;

	if (omh_trace_is_on())
		await_writer_lock(put_note, &(struct note){ head, name });
	errno = saved_errno;
}

bool omh_trace_is_on(void)
{
	/* Pairs with the store in omh_trace_open(). */
	return atomic_load_explicit(&on, memory_order_acquire);
}

static void start(const void *pattern)
{
	const uint64_t ns = now_ns();

	if (omh_trace_file_open(pattern))
		epoch_ns = last_ns = ns;
}

int omh_trace_open(const char *setting)
{
	const char *const pattern = omh_trace_pattern(setting);
	const int error = pattern ? omh_trace_check_pattern(pattern, &per_process) : 0;

	if (error || !pattern)
		return error;
	if (pid != getpid()) /* a late hook of the last trace may be reading it */
		pid = getpid();
	if (!await_writer_lock(start, pattern))
		return omh_set_error(-EBUSY, "the last trace is still being written");
	if (file->error)
		return omh_set_error(-file->error, "cannot write the trace %s: %s", pattern,
				     file->error == ENXIO ? "nothing is reading the pipe"
							  : strerror(file->error));
	atomic_store(&on, true);
	return 0;
}

/* The file stays open, and so locked, until the process ends. */
__attribute__((destructor)) void omh_trace_close(void)
{
	if (atomic_exchange(&on, false))
		await_writer_lock(finish, NULL);
}

/* The child's own file is created with its first records. */
void omh_trace_forked(void)
{
	if (!pid)
		return;
	omh_trace_file_forked();
	pid = getpid();
	epoch_ns = last_ns = now_ns();
	atomic_store(&tail, atomic_load(&head));
	atomic_store(&dropped, 0);
	memset(tallies, 0, sizeof(tallies));
	atomic_store(&written_ns, epoch_ns);
	atomic_store(&writer_lock, false);
	if (!per_process)
		atomic_store(&on, false);
}
