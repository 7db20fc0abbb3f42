/* Races that chance would seldom show, forced at the core's pause points. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "cache/counts.h"
#include "fake.h"
#include "mock.h"
#include "test/deny.h"

#define PRIVATE_EXPEDITED 8

static sem_t go, done;

static void pause_at(enum omh_pause_point point, void (*action)(void))
{
	fake.pause_point = point;
	fake.on_pause = action;
}

static void let_other_thread_step(void)
{
	sem_post(&go);
	sem_wait(&done);
}

static pthread_t start(void *(*fn)(void *))
{
	pthread_t thread;

	REQUIRE(!sem_init(&go, 0, 0) && !sem_init(&done, 0, 0));
	REQUIRE(!pthread_create(&thread, NULL, fn, NULL));
	return thread;
}

static void drop_page_0(void)
{
	release(0, 1);
	omh_cache_progress(cache);
	REQUIRE(!registered());
}

static void *recycle(void *arg)
{
	struct omh_ref *ref;

	drop_page_0();
	ref = get(50, 1, 1);
	REQUIRE(ref == arg);
	put(ref);
	return NULL;
}

static struct omh_ref *old_ref;

static void recycle_page_0(void)
{
	in_thread(recycle, old_ref);
}

/* get() itself fails on a registration that has gone, or that is of other pages. */
START_TEST(a_hit_notices_that_its_region_went_or_became_another)
{
	const bool first_hit = _i == 2;

	have_two_threads_hit();
	put(old_ref = get(0, 1, 1));
	pause_at(first_hit ? OMH_PAUSE_BEFORE_JOIN : OMH_PAUSE_BEFORE_COUNT,
		 _i ? recycle_page_0 : drop_page_0);
	/* Fewer rights take the slow way. */
	ck_assert(!hits(0, 1, first_hit));
	ck_assert(!fake.on_pause);
}

static void *hold_and_move(void *arg)
{
	struct omh_ref *const ref = get(0, 1, 1);

	sem_post(&done);
	sem_wait(&go);
	/* A slow hit moves the fast reference into the counts. */
	hits(2, 1, 0);
	sem_post(&done);
	sem_wait(&go);
	put(ref);
	return arg;
}

START_TEST(a_reference_that_moves_to_the_counts_is_not_missed)
{
	pthread_t thread;

	have_two_threads_hit();
	hits(0, 1, 1);
	hits(2, 1, 1);
	thread = start(hold_and_move);
	sem_wait(&done);
	release(0, 1);
	pause_at(OMH_PAUSE_IN_TALLY, let_other_thread_step);
	omh_cache_progress(cache);
	ck_assert(!fake.on_pause);
	ck_assert_int_eq(registered(), 2);
	sem_post(&go);
	pthread_join(thread, NULL);
	ck_assert_int_eq(registered(), 1);
}

static void release_and_ask(void)
{
	release(0, 1);
	REQUIRE(omh_ref_check(old_ref));
}

START_TEST(a_region_on_its_way_out_is_never_fresh_after_a_release)
{
	old_ref = get(0, 1, 0);
	pause_at(OMH_PAUSE_IN_WITHDRAW, release_and_ask);
	hits(0, 4, 0);
	ck_assert(!fake.on_pause);
	put(old_ref);
}

static pthread_key_t late_key;
static _Atomic(struct omh_hot_part *) successors;

static void *succeed(void *arg)
{
	hits(0, 1, 0);
	successors = omh_this_thread;
	sem_post(&done);
	sem_wait(&go);
	return arg;
}

/* Its key is younger than the library's, so it runs once the thread's record has been given up. */
static void hit_while_exiting(void *arg)
{
	const pthread_t successor = start(succeed);

	sem_wait(&done);
	REQUIRE(arg && hits(0, 1, 0) && omh_this_thread != successors);
	sem_post(&go);
	pthread_join(successor, NULL);
}

static void *hit_and_exit(void *arg)
{
	hits(0, 1, 0);
	pthread_setspecific(late_key, arg);
	return NULL;
}

START_TEST(an_exiting_thread_gives_up_its_record)
{
	uint64_t arena;

	hits(0, 1, 0);
	REQUIRE(!pthread_key_create(&late_key, hit_while_exiting));
	in_thread(hit_and_exit, &arena);
	arena = totals().arena_bytes;
	for (int i = 0; i < 20; i++)
		in_thread(hit_and_exit, NULL);
	ck_assert_uint_eq(totals().arena_bytes, arena);
}

static void share_and_reclaim(void)
{
	hits(0, 1, 0);
	in_thread(hit_and_exit, NULL);
	drop_page_0();
}

/* No test can hold a store in its buffer, so this one asks which command the kernel is given. */
START_TEST(the_barrier_is_the_kernels_expedited_one)
{
	REQUIRE(!pthread_key_create(&late_key, NULL));
	ck_assert_str_eq(stderr_of(share_and_reclaim), "");
	REQUIRE(deny_call((struct denial){ SYS_membarrier, EACCES, 0, ~0u, PRIVATE_EXPEDITED }));
	ck_assert(!omh_has_barrier || strstr(stderr_of(share_and_reclaim), "membarrier"));
}

static void *release_page_0(void *arg)
{
	release(0, 1);
	return arg;
}

static void linger(void)
{
	sem_post(&done);
	usleep(50000);
}

static struct omh_watcher *watcher;
static int delivered;

static void count_delivery(void *addr, size_t length, unsigned flags, void *count)
{
	*(int *)count += addr && length && flags;
}

START_TEST(deliver_waits_for_a_hook_that_got_there_first)
{
	struct omh_watch *watch;
	pthread_t thread;

	REQUIRE(!omh_watcher_create(&watcher) &&
		!omh_watch_add(watcher, page(0), 1, &delivered, &watch));
	pause_at(OMH_PAUSE_BEFORE_PUSH, linger);
	thread = start(release_page_0);
	sem_wait(&done);
	release(0, 1);
	omh_watcher_deliver(watcher, count_delivery);
	ck_assert_int_eq(delivered, 1);
	pthread_join(thread, NULL);
	omh_watcher_destroy(watcher);
}

static _Atomic bool stop;

static void *add_and_remove(void *arg)
{
	for (struct omh_watch *watch; !stop;)
		if (!omh_watch_add(watcher, page(64), 1, NULL, &watch))
			omh_watch_remove(watcher, watch);
	return arg;
}

START_TEST(deliver_misses_nothing_beside_another_threads_watches)
{
	struct omh_watch *watch;
	pthread_t thread;

	REQUIRE(!omh_watcher_create(&watcher));
	thread = start(add_and_remove);
	for (int round = 1; round <= 100000; round++) {
		REQUIRE(!omh_watch_add(watcher, page(0), 1, &delivered, &watch));
		release(0, 1);
		omh_watcher_deliver(watcher, count_delivery);
		REQUIRE(delivered == round);
		omh_watch_remove(watcher, watch);
	}
	stop = true;
	pthread_join(thread, NULL);
	omh_watcher_destroy(watcher);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "interleavings", true);

	tcase_add_loop_test(tests, a_hit_notices_that_its_region_went_or_became_another, 0, 3);
	tcase_add_test(tests, a_reference_that_moves_to_the_counts_is_not_missed);
	tcase_add_test(tests, a_region_on_its_way_out_is_never_fresh_after_a_release);
	tcase_add_test(tests, an_exiting_thread_gives_up_its_record);
	tcase_add_test(tests, the_barrier_is_the_kernels_expedited_one);
	tcase_add_test(tests, deliver_waits_for_a_hook_that_got_there_first);
	tcase_add_test(tests, deliver_misses_nothing_beside_another_threads_watches);
}
