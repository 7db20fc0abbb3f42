/*
 * Kept memory is wasted in holes inside the heap, which no threshold of malloc's limits. So a
 * thread follows the resident size, learns the most that the program has had in use, and empties
 * the holes when the process is a fifth larger than that. Standing in for malloc would be exact,
 * but every job would pay for it, with the switch or without.
 */
#include "bound.h"

#include "components/bridge/preload/door.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/high_fd.h"
#include "components/bridge/job/status.h"

/* The rest of KEEP_PEAK_PERCENT is for what the process touches between two looks. */
#define SLACK_DIVISOR 5
#define SLACK_MIN_BYTES ((size_t)4 << 20)
#define TOUCHED_BYTES_PER_NS 4
#define PAUSE_MIN_NS ((uint64_t)4000000)
#define PAUSE_MAX_NS ((uint64_t)100000000)
/* A look walks malloc's free lists under its lock, so it gets a fiftieth of the time at most. */
#define PAUSE_PER_WORK 50

/* The preload names nothing that glibc 2.17's libc lacks, so these are looked up. */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))
struct heap_info { /* struct mallinfo2 */
	size_t before[8], free_bytes, after;
};
static struct heap_info (*read_heap_info)(void);
static __typeof__(pthread_join) *join;

static _Atomic pid_t owner; /* this process, while the thread runs */
static pthread_t thread;
static _Atomic pid_t thread_id;
static void (*on_end)(void);

/* It stays open: a thread that opens files changes which numbers the program's own get. */
static int statm = -1;
static struct stat statm_status;

/* 0 if the program has closed our descriptor, or its main thread has exited. Our thread then ends,
 * and so cannot be the one that keeps the process alive. */
static size_t resident_bytes(void)
{
	char text[128] = "", *second;
	struct stat status;

	if (!job_status(statm, "", &status) || status.st_dev != statm_status.st_dev ||
	    status.st_ino != statm_status.st_ino || pread(statm, text, sizeof(text) - 1, 0) < 0)
		return 0;
	(void)strtod(text, &second);
	return (size_t)strtod(second, NULL) * (size_t)getpagesize();
}

/* At least this much of it is not free in the heap. Before glibc 2.33 only a trim can tell. */
static size_t in_use(size_t resident)
{
	const size_t unused = read_heap_info ? read_heap_info().free_bytes : resident;

	return unused < resident ? resident - unused : 0;
}

static size_t larger(size_t a, size_t b)
{
	return a > b ? a : b;
}

static size_t limit_for(size_t need)
{
	return need + larger(need / SLACK_DIVISOR, SLACK_MIN_BYTES);
}

static uint64_t thread_ns(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Until the process could have filled the room. */
static void pause_for(size_t room, uint64_t work_ns)
{
	uint64_t pause = larger(room / TOUCHED_BYTES_PER_NS, PAUSE_MIN_NS);

	pause = larger(pause < PAUSE_MAX_NS ? pause : PAUSE_MAX_NS, PAUSE_PER_WORK * work_ns);
	nanosleep(&(struct timespec){ (time_t)(pause / 1000000000), (long)(pause % 1000000000) },
		  NULL);
}

static void *watch(void *unused)
{
	size_t need = 0, before = 0;

	thread_id = (pid_t)syscall(SYS_gettid);
	prctl(PR_SET_NAME, "omh keep");
	while (owner) {
		size_t resident = resident_bytes();
		uint64_t work_ns = 0;

		if (!resident)
			break;
		if (resident > larger(before, need)) {
			const uint64_t start = thread_ns();

			need = larger(need, in_use(resident));
			work_ns = thread_ns() - start;
		}
		if (resident > limit_for(need)) {
			malloc_trim(0);
			resident = resident_bytes();
			need = larger(need, resident);
		}
		before = resident;
		pause_for(limit_for(need) - resident, work_ns);
	}
	on_end();
	return unused;
}

void bound_stop(void)
{
	pid_t self = getpid();

	/* A child of vfork shares this memory, and must leave it as it is. */
	if (!atomic_compare_exchange_strong(&owner, &self, 0))
		return;
	join(thread, NULL);
	while (syscall(SYS_tgkill, self, thread_id, 0) == 0)
		sched_yield();
}

static void end_in_child(void)
{
	if (atomic_exchange(&owner, 0))
		on_end();
}

static bool start_thread(void)
{
	void *const threads = dlopen(LIBPTHREAD_SO, RTLD_LAZY);
	sigset_t all, saved;

	if (!threads || pthread_atfork(NULL, NULL, end_in_child))
		return false;
	join = FIND(threads, pthread_join);
	if (!(read_heap_info = dlsym(threads, "mallinfo2")))
		dlerror();
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &saved);
	owner = getpid();
	if (FIND(threads, pthread_create)(&thread, NULL, watch, NULL))
		owner = 0;
	sigprocmask(SIG_SETMASK, &saved, NULL);
	return owner;
}

bool bound_start(void (*end)(void))
{
	const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	statm = fcntl(fd, F_DUPFD_CLOEXEC, OMH_HIGH_FD);
	close(fd);
	on_end = end;
	if (job_status(statm, "", &statm_status) && start_thread())
		return true;
	close(statm);
	return false;
}
