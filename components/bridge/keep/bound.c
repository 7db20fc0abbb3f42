/*
 * Kept memory is wasted in holes inside the heap, which no threshold of malloc's limits. So a
 * thread follows the resident size, learns the most that the program has had in use, and empties
 * the holes when the process is a fifth larger than that. Standing in for malloc would be exact,
 * but every job would pay for it, with the switch or without.
 */
#include "bound.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The rest of KEEP_PEAK_PERCENT is for what the process touches between two looks. */
#define SLACK_DIVISOR 5
#define SLACK_MIN_BYTES ((size_t)4 << 20)
#define TOUCHED_BYTES_PER_NS 4
#define PAUSE_MIN_NS ((uint64_t)4000000)
#define PAUSE_MAX_NS ((uint64_t)100000000)
/* A look walks malloc's free lists under its lock, so it gets a fiftieth of the time at most. */
#define PAUSE_PER_WORK 50
#define FD_MIN 200 /* above those that scripts name */

static pthread_t thread;
static _Atomic pid_t thread_id;
static atomic_bool is_stopping;
static void (*on_failure)(void);

/* It stays open: a thread that opens files changes which numbers the program's own get. */
static int statm = -1;
static struct stat statm_status;

/* 0 if the program has closed our descriptor. */
static size_t resident_bytes(void)
{
	char text[128] = "", *second;
	struct stat status;

	if (fstat(statm, &status) || status.st_dev != statm_status.st_dev ||
	    status.st_ino != statm_status.st_ino || pread(statm, text, sizeof(text) - 1, 0) < 0)
		return 0;
	(void)!strtoul(text, &second, 10);
	return strtoul(second, NULL, 10) * (size_t)getpagesize();
}

/* At least this much of it is not free in the heap. */
static size_t in_use(size_t resident)
{
#if __GLIBC_PREREQ(2, 33)
	const size_t unused = mallinfo2().fordblks;

	return unused < resident ? resident - unused : 0;
#else
	(void)resident; /* mallinfo overflows, so only a trim can tell */
	return 0;
#endif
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
	while (!is_stopping) {
		size_t resident = resident_bytes();
		uint64_t work_ns = 0;

		if (!resident) {
			on_failure();
			break;
		}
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
	return unused;
}

bool bound_start(void (*give_up)(void))
{
	const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	sigset_t all, saved;
	int error;

	if (fd < 0)
		return false;
	statm = fcntl(fd, F_DUPFD_CLOEXEC, FD_MIN);
	close(fd);
	if (fstat(statm, &statm_status))
		return false;
	on_failure = give_up;
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&thread, NULL, watch, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error)
		close(statm);
	else
		pthread_setname_np(thread, "omh keep");
	return !error;
}

void bound_stop(void)
{
	is_stopping = true;
	pthread_join(thread, NULL);
	while (syscall(SYS_tgkill, getpid(), thread_id, 0) == 0)
		sched_yield();
}
