/* The races. These also run under ThreadSanitizer. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "cache/counts.h"
#include "mock.h"

#define PAGES 96

static _Atomic bool stop, entered, may_leave;

static void await(const _Atomic bool *flag)
{
	while (!*flag)
		usleep(100);
}

static pthread_t start(void *(*fn)(void *), uintptr_t arg)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, fn, (void *)arg));
	return thread;
}

static void run_threads(void *(*fn)(void *), int count)
{
	pthread_t threads[count];

	for (int i = 0; i < count; i++)
		threads[i] = start(fn, i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static _Atomic(struct omh_ref *) mailboxes[16];
static _Atomic uint64_t gets;
static int steps;

static void *churn(void *arg)
{
	unsigned seed = (uintptr_t)arg;

	for (int step = 0; step < steps; step++) {
		const size_t count = 1 + next_random(&seed) % 4, first = next_random(&seed) % PAGES;
		const unsigned choice = next_random(&seed) % 1000;
		struct omh_ref *ref;

		if (choice < 60) {
			omh_release_begin(page(first), count * PAGE);
			if (choice < 3)
				sched_yield();
			replace_pages(first, count);
			omh_release_end(page(first), count * PAGE);
		} else if (choice < 70) {
			REQUIRE(!(choice == 60 ? omh_cache_flush : omh_cache_progress)(cache));
		} else {
			ref = get(first, count, choice % 8 ? 1 : 5);
			atomic_fetch_add_explicit(&gets, 1, memory_order_relaxed);
			if (choice < 300)
				ref = atomic_exchange(&mailboxes[choice % 16], ref);
			if (ref)
				put(ref);
		}
	}
	return NULL;
}

static void yield_sometimes(void)
{
	if (mock.regs % 64 == 0)
		sched_yield();
}

static const struct {
	int threads, steps;
	size_t max_regions;
	const char *strict;
} churns[] = {
	{ 2, 200000, 0, "off" }, { 2, 200000, 16, "off" }, { 8, 40000, 24, "off" },
	{ 4, 60000, 24, "on" },	 { 130, 2000, 0, "off" },
};

START_TEST(releases_race_with_misses_hits_and_evictions)
{
	setenv("OMH_STRICT", churns[_i].strict, 1);
	mock_setup();
	set_limits(churns[_i].max_regions, 0);
	mock.after_reg = mock.on_dereg = yield_sometimes;
	steps = churns[_i].steps;
	run_threads(churn, churns[_i].threads);
	for (int i = 0; i < 16; i++)
		omh_cache_put(cache, mailboxes[i]);
	ck_assert_uint_eq(stats().hits + stats().misses, gets);
	ck_assert_uint_gt(stats().hits, 0);
	release(0, POOL_PAGES);
	omh_cache_progress(cache);
	ck_assert_int_eq(registered(), 0);
	mock_teardown();
}

static void block(void)
{
	if (!atomic_exchange(&entered, true))
		await(&may_leave);
}

static void *use_page(void *index)
{
	put(get((uintptr_t)index, 1, 0));
	return NULL;
}

START_TEST(nothing_waits_behind_a_blocked_registrar)
{
	pthread_t slow;

	have_two_threads_hit();
	hits(0, 1, 0);
	hits(2, 1, 0);
	release(2, 1);
	*(_i ? &mock.on_dereg : &mock.after_reg) = block;
	slow = start(use_page, 10);
	await(&entered);
	ck_assert(hits(0, 1, 0) && !hits(20, 1, 0) && hits(20, 1, 0));
	release(0, 30);
	omh_cache_progress(cache);
	assert_error(omh_cache_destroy(cache), EBUSY, "still out");
	usleep(_i ? 0 : 2000000);
	may_leave = true;
	pthread_join(slow, NULL);
	put(get(10, 1, 0));
}

START_TEST(a_hit_takes_no_lock_and_writes_nothing_shared)
{
	struct omh_ref *ref = get(0, 4, 1);
	char before[OMH_SET_BLOCK + sizeof(struct omh_ref)];

	put(ref);
	hits(0, 4, 1);
	hits(3, 4, 1);
	pthread_mutex_lock(&((struct omh_region_set *)cache)->lock);
	memcpy(before, cache, OMH_SET_BLOCK);
	memcpy(before + OMH_SET_BLOCK, ref, sizeof(struct omh_ref));
	for (size_t first = 0; first < 4; first++) {
		struct omh_ref *hit = get(first, first < 3 ? 2 : 1, first % 2);

		ck_assert_mem_eq(before, cache, OMH_SET_BLOCK);
		ck_assert_mem_eq(before + OMH_SET_BLOCK, ref, sizeof(struct omh_ref));
		put(hit);
	}
	pthread_mutex_unlock(&((struct omh_region_set *)cache)->lock);
}

static void *hit_200_pages(void *arg)
{
	for (size_t i = 0; i < 200; i++)
		hits(i, 1, 0);
	return arg;
}

START_TEST(barriers_are_batched_and_only_for_shared_regions)
{
	for (size_t i = 0; i < 400; i++)
		hits(i % 200, 1, 0);
	release(0, 200);
	hit_200_pages(NULL);
	ck_assert_uint_eq(totals().barriers, 0);
	in_thread(hit_200_pages, NULL);
	for (size_t i = 0; i < 200; i++) {
		release(i, 1);
		hits(i, 1, 0);
	}
	ck_assert_uint_eq(totals().barriers, 3);
}

static void *leave_with_references(void *refs)
{
	for (int i = 0; i < 5000; i++)
		((struct omh_ref **)refs)[i] = get(i % 3, 1, 0);
	entered = true;
	while (!may_leave)
		pause();
	return NULL;
}

START_TEST(references_outlive_a_thread_that_exits_or_is_cancelled)
{
	static struct omh_ref *refs[5000];
	pthread_t thread;

	may_leave = _i;
	thread = start(leave_with_references, (uintptr_t)refs);
	await(&entered);
	if (!may_leave)
		pthread_cancel(thread);
	pthread_join(thread, NULL);
	in_thread(use_page, NULL);
	release(0, 3);
	omh_cache_flush(cache);
	for (int i = 0; i < 5000; i++)
		put(refs[i]);
	ck_assert_int_eq(registered(), 0);
}

static _Atomic int running;

static void blocking_callback(void *addr, size_t length, unsigned flags, void *arg)
{
	REQUIRE(addr && length && flags && !arg);
	running++;
	block();
	running--;
}

static void *release_page(void *index)
{
	release((uintptr_t)index, 1);
	return NULL;
}

START_TEST(cancellation_waits_until_reg_or_a_callback_returns)
{
	pthread_t thread;

	omh_release_subscribe(blocking_callback, NULL);
	mock.after_reg = block;
	thread = start(_i ? release_page : use_page, 0);
	await(&entered);
	pthread_cancel(thread);
	usleep(20000);
	may_leave = true;
	pthread_join(thread, NULL);
	ck_assert_int_eq(running, 0);
	hits(0, 1, 0);
	ck_assert(hits(0, 1, 0));
}

static void *let_leave_later(void *arg)
{
	usleep(300000);
	may_leave = true;
	return arg;
}

static int one_slot(void *addr, size_t length)
{
	return addr && length && registered() ? -ENOMEM : 0;
}

static void *flush(void *arg)
{
	omh_cache_flush(cache);
	return arg;
}

START_TEST(a_shortage_waits_for_another_threads_dereg)
{
	pthread_t flusher, waker;

	hits(0, 1, 0);
	mock.before_reg = one_slot;
	mock.on_dereg = block;
	flusher = start(flush, 0);
	await(&entered);
	waker = start(let_leave_later, 0);
	ck_assert(!hits(5, 1, 0));
	pthread_join(flusher, NULL);
	pthread_join(waker, NULL);
}

START_TEST(unsubscribe_waits_for_a_running_callback)
{
	pthread_t releaser, waker;

	omh_release_subscribe(blocking_callback, NULL);
	releaser = start(release_page, 0);
	await(&entered);
	waker = start(let_leave_later, 0);
	ck_assert_int_eq(omh_release_unsubscribe(blocking_callback, NULL), 0);
	ck_assert_int_eq(running, 0);
	pthread_join(releaser, NULL);
	pthread_join(waker, NULL);
}

static void must_be_subscribed(void *addr, size_t length, unsigned flags, void *subscribed)
{
	REQUIRE((addr || length || flags) && *(bool *)subscribed);
}

static void *release_until_stopped(void *arg)
{
	for (unsigned seed = (uintptr_t)arg; !stop;)
		release(next_random(&seed) % PAGES, 2);
	return NULL;
}

static void ignore(void *addr, size_t length, unsigned flags, void *arg)
{
	REQUIRE(addr && length && flags && !arg);
}

static void *come_and_go(void *arg)
{
	for (int round = 0; round < 300; round++) {
		bool subscribed = true;
		struct omh_watcher *watcher;
		struct omh_cache *own;

		REQUIRE(!omh_init() && !omh_release_subscribe(must_be_subscribed, &subscribed));
		own = new_cache(4, 0);
		REQUIRE(!omh_watcher_create(&watcher));
		for (size_t i = 0; i < 40; i++) {
			struct omh_watch *watch = NULL;
			struct omh_ref *ref;

			REQUIRE(!omh_cache_get(own, page(i % 6), PAGE, 0, &ref));
			omh_cache_put(own, ref);
			omh_watch_add(watcher, page(i), 3 * PAGE, NULL, &watch);
			if (i % 2)
				omh_watch_remove(watcher, watch);
		}
		REQUIRE(!omh_watcher_deliver(watcher, ignore));
		REQUIRE(!omh_watcher_destroy(watcher) && !omh_cache_destroy(own));
		REQUIRE(!omh_release_unsubscribe(must_be_subscribed, &subscribed));
		*(volatile bool *)&subscribed = false;
		REQUIRE(!omh_finalize());
	}
	return arg;
}

START_TEST(everything_comes_and_goes_under_releases)
{
	pthread_t releaser;

	mock_setup();
	mock_teardown();
	releaser = start(release_until_stopped, 1);
	run_threads(come_and_go, 3);
	stop = true;
	pthread_join(releaser, NULL);
	ck_assert_int_eq(registered(), 0);
}

static void *put_it(void *ref)
{
	omh_cache_put(cache, ref);
	return NULL;
}

START_TEST(destroy_races_with_the_last_put)
{
	for (int round = 0; round < 300; round++) {
		pthread_t putter = start(put_it, (uintptr_t)get(0, 1, 0));

		release(0, 1);
		while (omh_cache_destroy(cache))
			sched_yield();
		REQUIRE(!registered());
		pthread_join(putter, NULL);
		cache = new_cache(0, 0);
	}
}

static struct omh_cache *inner;
static _Thread_local unsigned chaos_seed, chaos_depth;

/* A registrar that releases memory, uses this cache and another, and fails at random. */
static int misbehave(void *addr, size_t length)
{
	const unsigned choice = next_random(&chaos_seed) % 16;
	struct omh_cache *target = choice % 2 ? inner : cache;
	struct omh_ref *ref;

	if (choice < 2)
		omh_release_report(addr, length);
	if (choice >= 2 && choice < 6 && chaos_depth++ < 2 &&
	    !omh_cache_get(target, page(next_random(&chaos_seed) % PAGES), PAGE, 0, &ref))
		omh_cache_put(target, ref);
	chaos_depth -= choice >= 2 && choice < 6;
	if (choice == 6)
		omh_cache_progress(target);
	return choice == 7 ? -ENOMEM : choice == 8 ? -EIO : 0;
}

static void misbehave_in_dereg(void)
{
	misbehave(page(next_random(&chaos_seed) % PAGES), PAGE);
}

static void *endure(void *arg)
{
	chaos_seed = (uintptr_t)arg;
	for (int step = 0; step < 20000; step++) {
		const size_t first = next_random(&chaos_seed) % PAGES;
		const unsigned version = version_of(first);
		struct omh_ref *ref;
		const int error = omh_cache_get(cache, page(first), 2 * PAGE, 0, &ref);

		REQUIRE(!error || error == -EIO || error == -ENOMEM);
		if (!error) {
			const struct key *key = omh_ref_key(ref);

			REQUIRE(key->versions[(page(first) - key->start) / PAGE] >= version);
			put(ref);
		}
		if (step % 8 == 0)
			release(first, 1);
	}
	return NULL;
}

START_TEST(a_registrar_may_misbehave)
{
	set_limits(16, 0);
	inner = new_cache(4, 0);
	mock.before_reg = misbehave;
	mock.on_dereg = misbehave_in_dereg;
	run_threads(endure, 4);
	mock.on_dereg = NULL;
	ck_assert_int_eq(omh_cache_destroy(inner), 0);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "races", false);

	tcase_add_loop_test(tests, releases_race_with_misses_hits_and_evictions, 0, COUNT(churns));
	tcase_add_test(tests, everything_comes_and_goes_under_releases);

	tests = add_case(suite, "threads", true);
	tcase_add_loop_test(tests, nothing_waits_behind_a_blocked_registrar, 0, 2);
	tcase_add_test(tests, a_hit_takes_no_lock_and_writes_nothing_shared);
	tcase_add_test(tests, barriers_are_batched_and_only_for_shared_regions);
	tcase_add_loop_test(tests, references_outlive_a_thread_that_exits_or_is_cancelled, 0, 2);
	tcase_add_loop_test(tests, cancellation_waits_until_reg_or_a_callback_returns, 0, 2);
	tcase_add_test(tests, unsubscribe_waits_for_a_running_callback);
	tcase_add_test(tests, a_shortage_waits_for_another_threads_dereg);
	tcase_add_test(tests, destroy_races_with_the_last_put);
	tcase_add_test(tests, a_registrar_may_misbehave);
}
