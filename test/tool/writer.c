/* The programs that trace.sh traces: writer SCENARIO. Each exits with 0 if it came to no harm. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal_memhooks.h"
#include "opal_memhooks_null.h"
#include "trace/trace.h"

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))
#define MANY 50000

static atomic_long from_handler;
static _Thread_local volatile bool tracing;

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	REQUIRE(!tracing);
	return __libc_malloc(size);
}
#endif

/* An event that trace.sh finds by its size. */
static void mark(size_t size)
{
	errno = EDOM;
	tracing = true;
	omh_trace(OMH_TRACE_BUFFER, 0x1000, size, 0);
	tracing = false;
	REQUIRE(errno == EDOM);
}

static void *count_up(void *size)
{
	for (uintptr_t i = 1; i <= MANY; i++)
		omh_trace(OMH_TRACE_BUFFER, i, (size_t)size, 0);
	return NULL;
}

static void spelling(void)
{
	omh_trace(OMH_TRACE_ALLOC, 0x9e400, 17408, OMH_EVENT_MALLOC);
	omh_trace(OMH_TRACE_RELEASE, 0x9e410, 1, OMH_EVENT_MALLOC);
	omh_trace(OMH_TRACE_ALLOC, 0x40000000, 4096, 0);
	omh_trace(OMH_TRACE_ALLOC, 0x40000000, 0, 0);
	omh_trace(OMH_TRACE_RELEASE, UINTPTR_MAX - 0x7ffff, SIZE_MAX, OMH_EVENT_LATE);
	omh_trace(OMH_TRACE_BUFFER, 0x201, 2, OMH_ACCESS_LOCAL_WRITE);
}

static void cache(void)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = omh_null_registrar(),
					     .max_regions = 1 };
	const size_t size = 1 << 20;
	char *memory = mmap(NULL, 3 * size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *wanted[] = { memory, memory, memory + 2 * size };
	struct omh_cache *cache;
	struct omh_ref *ref;

	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		_exit(77);
	REQUIRE(!omh_cache_create(&attr, &cache));
	for (int i = 0; i < 3; i++) {
		REQUIRE(!omh_cache_get(cache, wanted[i], size, 0, &ref));
		omh_cache_put(cache, ref);
	}
	munmap(memory + 2 * size, size);
	REQUIRE(!omh_cache_destroy(cache));
}

/* Overlapping uses and releases, for report.py to hold a prediction against. */
static void workload(void)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = omh_null_registrar() };
	char *memory = mmap(NULL, 8 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned seed = 1;
	struct omh_cache *cache;
	struct omh_ref *ref;

	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		_exit(77);
	REQUIRE(!omh_cache_create(&attr, &cache));
	for (int i = 0; i < 3000; i++) {
		char *start = memory + ((size_t)(rand_r(&seed) % 100 * (rand_r(&seed) % 2)) << 16);

		if (rand_r(&seed) % 10 == 0) {
			REQUIRE(!madvise(start, 4096, MADV_DONTNEED));
			continue;
		}
		REQUIRE(!omh_cache_get(cache, start, 1 + (size_t)rand_r(&seed) % 70000, 0, &ref));
		omh_cache_put(cache, ref);
	}
	REQUIRE(!omh_cache_destroy(cache));
}

static void on_alarm(int signal)
{
	(void)signal;
	mark(9);
	from_handler++;
}

static void crowd(void)
{
	pthread_t threads[4];

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (size_t i = 0; i < 4; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, count_up, (void *)(i + 1)));
	for (size_t i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	signal(SIGALRM, SIG_IGN);
	printf("%ld\n", 4 * MANY + from_handler);
}

static void *count_with_cancel_pending(void *arg)
{
	pthread_cancel(pthread_self());
	return count_up(arg);
}

static void cancel(void)
{
	pthread_t thread;
	void *result;

	REQUIRE(!pthread_create(&thread, NULL, count_with_cancel_pending, (void *)1));
	REQUIRE(!pthread_join(thread, &result) && result != PTHREAD_CANCELED);
}

static void flood(void)
{
	sigset_t signals;

	for (int i = 0; i < MANY; i++)
		mark(1);
	REQUIRE(!sigprocmask(SIG_BLOCK, NULL, &signals) && !sigismember(&signals, SIGPIPE));
}

/* A signal that the host was holding for itself is still there afterwards. */
static void held_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	raise(SIGPIPE);
	count_up((void *)1);
	REQUIRE(!sigpending(&signals) && sigismember(&signals, SIGPIPE));
}

/* The host closes every descriptor, and reuses the numbers for its standard output. */
static void closed(void)
{
	for (int fd = 3; fd < 250; fd++)
		REQUIRE(dup2(STDOUT_FILENO, fd) == fd);
	flood();
}

static void await(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void forks(void)
{
	pid_t child;

	mark(11);
	mark(11); /* still in the ring at the fork */
	if (!(child = fork())) {
		mark(22);
		exit(0);
	}
	await(child);
	mark(11);
}

static void successor(void)
{
	mark(22);
}

static void execs(void)
{
	mark(11);
	omh_finalize();
	execl("/proc/self/exe", "writer", "successor", (char *)NULL);
	REQUIRE(false);
}

/* The child starts its own program only after the parent has gone. */
static void orphans(void)
{
	pid_t parent = getpid();

	mark(11);
	if (fork())
		return;
	while (getppid() == parent)
		usleep(1000);
	execl("/proc/self/exe", "writer", "successor", (char *)NULL);
}

static void twice(void)
{
	mark(11);
	REQUIRE(!omh_finalize());
	mark(33);
	REQUIRE(!omh_init());
	mark(22);
	REQUIRE(!omh_finalize());
	_exit(0);
}

static void killed(void)
{
	mark(11);
	usleep(150000);
	mark(11);
	raise(SIGKILL);
}

static void tallies(void)
{
	for (int i = 0; i < 4 * MANY; i++)
		omh_trace_tally(OMH_TRACE_SMALL, 8);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "spelling", spelling }, { "cache", cache },	  { "crowd", crowd },
		{ "cancel", cancel },	  { "flood", flood },	  { "held_signal", held_signal },
		{ "closed", closed },	  { "forks", forks },	  { "successor", successor },
		{ "execs", execs },	  { "orphans", orphans }, { "twice", twice },
		{ "killed", killed },	  { "tallies", tallies }, { "workload", workload },
	};

	if (omh_init()) {
		fprintf(stderr, "%s\n", omh_last_error());
		return 3;
	}
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	return 2;
}
