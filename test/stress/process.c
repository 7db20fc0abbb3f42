/* The real library and hooks, in a process that forks, takes signals, exits and is sandboxed. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "test/deny.h"
#include "test/unit/mock.h"

#define BUSY_THREADS 3

static _Atomic bool stop;
static _Atomic long events;
static pthread_t busy_threads[BUSY_THREADS];

/* Only the hooks tell the cache. */
static void discard(size_t index)
{
	REQUIRE(!madvise(page(index), PAGE, MADV_DONTNEED));
}

static void count_event(void *addr, size_t length, unsigned flags, void *arg)
{
	events += (addr || length || flags) && !arg;
}

static void *be_busy(void *arg)
{
	for (unsigned seed = (uintptr_t)arg; !stop;) {
		const size_t index = 100 + next_random(&seed) % 50;
		void *volatile block = malloc(next_random(&seed) % (1 << 20) + 1);

		put(get(index, 2, 0));
		discard(index + seed % 3);
		free(block);
		if (seed % 16 == 0 && !omh_release_subscribe(count_event, &seed))
			REQUIRE(!omh_release_unsubscribe(count_event, &seed));
	}
	return NULL;
}

static void start_busy_threads(void)
{
	REQUIRE(!omh_release_subscribe(count_event, NULL));
	for (uintptr_t i = 0; i < BUSY_THREADS; i++)
		REQUIRE(!pthread_create(&busy_threads[i], NULL, be_busy, (void *)i));
}

static void stop_busy_threads(void)
{
	stop = true;
	for (int i = 0; i < BUSY_THREADS; i++)
		pthread_join(busy_threads[i], NULL);
}

static void assert_succeeds(pid_t child)
{
	int status;

	REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void assert_caches_and_sees(size_t index)
{
	struct omh_ref *ref;

	put(get(index, 1, 0));
	REQUIRE(!omh_cache_lookup(cache, page(index), 1, 0, &ref));
	put(ref);
	discard(index);
	REQUIRE(omh_cache_lookup(cache, page(index), 1, 0, &ref) == -ENOENT);
}

static void be_the_child(struct omh_ref **inherited, struct omh_watch *watch)
{
	const long deregs = mock.deregs;

	alarm(60);
	REQUIRE(!stats().regions && omh_watch_check(watch) == -ESTALE);
	omh_cache_put(cache, inherited[0]);
	omh_cache_put(cache, inherited[1]);
	REQUIRE(!omh_cache_flush(cache) && mock.deregs == deregs);
	REQUIRE(!hits(0, 1, 0) && hits(0, 1, 0));
	for (size_t i = 100; i < 150; i++)
		assert_caches_and_sees(i);
	REQUIRE(!omh_release_unsubscribe(count_event, NULL) && !omh_cache_destroy(cache));
	REQUIRE(mock.deregs == deregs + 51);
	_exit(0);
}

START_TEST(a_forked_child_starts_empty_and_spares_the_parents_keys)
{
	struct omh_ref *refs[] = { get(0, 1, 0), get(0, 1, 0) };
	struct omh_watcher *watcher;
	struct omh_watch *watch;

	REQUIRE(!omh_watcher_create(&watcher) && !omh_watch_add(watcher, page(0), 1, NULL, &watch));
	start_busy_threads();
	for (int round = 0; round < 100; round++) {
		const pid_t child = fork();

		if (!child)
			be_the_child(refs, watch);
		assert_succeeds(child);
		assert_caches_and_sees(1);
	}
	stop_busy_threads();
	put(refs[0]);
	put(refs[1]);
	omh_watcher_destroy(watcher);
}

static void destroy_in_child(void)
{
	alarm(20);
	REQUIRE(!omh_cache_destroy(cache) && !mock.deregs);
}

START_TEST(the_hosts_fork_handlers_run_outside_ours)
{
	pid_t child;

	pthread_atfork(NULL, NULL, destroy_in_child);
	mock_setup();
	hits(0, 1, 0);
	child = fork();
	if (!child)
		_exit(0);
	assert_succeeds(child);
}

static struct omh_ref *kept_by_another;

static void *keep_a_hit(void *arg)
{
	hits(0, 1, 0);
	hits(0, 1, 0);
	kept_by_another = get(0, 1, 0);
	return arg;
}

static void *put_what_was_kept(void *arg)
{
	hits(5, 1, 0);
	hits(5, 1, 0);
	omh_cache_put(cache, kept_by_another);
	return arg;
}

START_TEST(a_child_keeps_open_brackets_and_ignores_other_threads_references)
{
	pid_t child;

	in_thread(keep_a_hit, NULL);
	discard(0);
	omh_cache_progress(cache);
	omh_release_begin(page(9), PAGE);
	child = fork();
	if (!child) {
		in_thread(put_what_was_kept, NULL);
		REQUIRE(!mock.deregs && !hits(9, 1, 0) && !hits(9, 1, 0));
		omh_release_end(page(9), PAGE);
		_exit(hits(9, 1, 0) || !hits(9, 1, 0) || omh_cache_destroy(cache));
	}
	assert_succeeds(child);
	put(kept_by_another);
}

START_TEST(an_old_kernel_loses_the_parents_regions_at_fork)
{
	pid_t child;

	hits(0, 1, 0);
	REQUIRE(personality(UNAME26) >= 0);
	child = fork();
	if (!child)
		_exit(0);
	assert_succeeds(child);
	ck_assert(!hits(0, 1, 0) && hits(0, 1, 0));
}

START_TEST(vfork_spawn_and_system_leave_the_parent_whole)
{
	char *const arguments[] = { "true", NULL };

	start_busy_threads();
	for (int round = 0; round < 30; round++) {
		struct omh_ref *ref;
		pid_t child;

		hits(0, 1, 0);
		/* NOLINTBEGIN(clang-analyzer-*): what a vfork child releases is the parent's too */
		child = vfork();
		if (!child)
			_exit(madvise(page(0), PAGE, MADV_DONTNEED));
		/* NOLINTEND(clang-analyzer-*) */
		assert_succeeds(child);
		REQUIRE(omh_cache_lookup(cache, page(0), 1, 0, &ref) == -ENOENT);
		REQUIRE(!posix_spawnp(&child, "true", NULL, NULL, arguments, environ));
		assert_succeeds(child);
		REQUIRE(!system("true"));
		assert_caches_and_sees(1);
	}
	stop_busy_threads();
}

static _Atomic int signals;

static void release_is_fast_refler(int number)
{
	const size_t index = signals++ % 40;

	/* NOLINTBEGIN(bugprone-signal-handler) */
	discard(index);
	replace_pages(index, number == SIGALRM);
	/* NOLINTEND(bugprone-signal-handler) */
}

START_TEST(a_signal_handler_may_release_in_the_middle_of_anything)
{
	const struct sigaction action = { .sa_handler = release_is_fast_refler };
	const struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = { { 0, 0 }, { 0, 0 } };
	unsigned seed = 1;

	set_limits(16, 0);
	omh_release_subscribe(count_event, NULL);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	while (signals < 20000) {
		hits(next_random(&seed) % 40, 1 + seed % 3, 0);
		if (seed % 8 == 0)
			discard(50);
	}
	setitimer(ITIMER_REAL, &never, NULL);
	ck_assert_uint_gt(stats().invalidations, 1000);
}

START_TEST(exit_with_threads_running)
{
	start_busy_threads();
	while (events < 1000)
		usleep(1000);
	exit(42);
}

static long resident_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	long size, resident;

	REQUIRE(file && fscanf(file, "%ld %ld", &size, &resident) == 2);
	fclose(file);
	return resident;
}

START_TEST(ten_million_releases_leave_resident_memory_flat)
{
	long before = 0, growth;

	for (size_t i = 0; i < 1000; i++)
		hits(i, 1, 0);
	for (long i = -2; i < 10000000; i++) {
		if (i <= 0)
			before = resident_pages();
		discard((size_t)(i + 2) % 2000);
	}
	growth = resident_pages() - before;
	printf("resident memory grew by %ld pages\n", growth);
	ck_assert_int_le(growth, 16);
	ck_assert_uint_eq(stats().invalidations, 1000);
}

static void deny_membarrier(void)
{
	REQUIRE(deny_call((struct denial){ .number = SYS_membarrier, .error = EPERM }));
}

static void *hit_page_0(void *arg)
{
	REQUIRE(hits(0, 1, 0));
	return arg;
}

static bool deny_early;

static void share_and_reclaim_without_membarrier(void)
{
	if (deny_early)
		deny_membarrier();
	mock_setup();
	deny_membarrier();
	for (int round = 0; round < 3; round++) {
		REQUIRE(!hits(0, 1, 0));
		in_thread(hit_page_0, NULL);
		discard(0);
		REQUIRE(!omh_cache_progress(cache) && !registered());
	}
}

START_TEST(a_denied_membarrier_falls_back_and_says_so)
{
	const char *said;

	deny_early = _i;
	said = stderr_of(share_and_reclaim_without_membarrier);
	ck_assert_msg(strstr(said, "membarrier") && !strchr(said, '\n')[1], "%s", said);
	ck_assert_uint_eq(totals().barriers, !deny_early);
}

START_TEST(a_warning_to_a_closed_pipe_does_not_kill)
{
	int ends[2];

	REQUIRE(!pipe(ends) && dup2(ends[1], STDERR_FILENO) >= 0 && !close(ends[0]));
	signal(SIGPIPE, SIG_DFL);
	setenv("OMH_MEMORY", "none", 1);
	ck_assert_int_eq(omh_init(), 0);
}

/* Asked in a child, so that each test still meets a library that has never been initialised. */
static bool can_cache(void)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(omh_init() || !(omh_support() & OMH_SUPPORT_RELEASE));
	return waitpid(child, &status, 0) == child && (!WIFEXITED(status) || !WEXITSTATUS(status));
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "fork", true);

	if (!can_cache()) {
		puts("SKIP: no memory component sees releases here");
		exit(77);
	}
	tcase_add_test(tests, a_forked_child_starts_empty_and_spares_the_parents_keys);
	tcase_add_test(tests, a_child_keeps_open_brackets_and_ignores_other_threads_references);
	tcase_add_test(tests, an_old_kernel_loses_the_parents_regions_at_fork);
	tcase_add_test(tests, vfork_spawn_and_system_leave_the_parent_whole);

	tests = add_case(suite, "host", true);
	tcase_add_test(tests, a_signal_handler_may_release_in_the_middle_of_anything);
	tcase_add_loop_exit_test(tests, exit_with_threads_running, 42, 0, 20);

	tests = add_case(suite, "memory", true);
	tcase_add_test(tests, ten_million_releases_leave_resident_memory_flat);

	tests = add_case(suite, "sandbox", false);
	tcase_add_loop_test(tests, a_denied_membarrier_falls_back_and_says_so, 0, 2);
	tcase_add_test(tests, the_hosts_fork_handlers_run_outside_ours);
	tcase_add_test(tests, a_warning_to_a_closed_pipe_does_not_kill);
}
