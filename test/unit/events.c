/* Subscribers and watches. */
#include "fake.h"
#include "mock.h"

struct seen {
	int calls;
	void *addr;
	size_t length;
	unsigned flags;
};

static void record(void *addr, size_t length, unsigned flags, void *arg)
{
	struct seen *seen = arg;

	*seen = (struct seen){ seen->calls + 1, addr, length, flags };
	errno = EBADF;
}

START_TEST(a_subscription_is_a_function_and_its_argument)
{
	struct seen a = { 0 }, b = { 0 };

	ck_assert_int_eq(omh_release_subscribe(record, &a), 0);
	ck_assert_int_eq(omh_release_subscribe(record, &b), 0);
	assert_error(omh_release_subscribe(record, &a), EEXIST, "already");
	assert_error(omh_alloc_unsubscribe(record, &a), ENOENT, "not subscribed");
	assert_error(omh_release_subscribe(NULL, &a), EINVAL, "null");
	errno = 0;
	release(3, 2);
	REQUIRE(errno == 0);
	ck_assert(a.addr == page(3) && a.length == 2 * PAGE && a.flags == OMH_EVENT_IN_ALLOCATOR);
	ck_assert_int_eq(omh_release_unsubscribe(record, &a), 0);
	omh_release_report(page(0), 5);
	omh_release_report(NULL, 0);
	ck_assert(a.calls == 1 && b.calls == 2 && b.flags & OMH_EVENT_LATE);
}

START_TEST(allocations_and_releases_have_their_own_audiences)
{
	struct seen seen = { 0 };

	ck_assert_uint_eq(omh_hook_audience, 0);
	omh_alloc_subscribe(record, &seen);
	ck_assert_uint_eq(omh_hook_audience, OMH_AUDIENCE_ALLOC);
	release(0, 1);
	omh_hook_alloc(4096, 17, OMH_EVENT_MALLOC);
	ck_assert(seen.calls == 1 && seen.length == 17);
	omh_alloc_unsubscribe(record, &seen);
	ck_assert_uint_eq(omh_hook_audience, 0);
}

START_TEST(a_block_event_spares_the_caches)
{
	struct seen seen = { 0 };

	omh_release_subscribe(record, &seen);
	hits(0, 1, 0);
	omh_hook_release(&fake_full, (uintptr_t)page(0), 64, OMH_EVENT_MALLOC);
	ck_assert(seen.calls == 1 && hits(0, 1, 0));
}

START_TEST(subscribers_are_limited)
{
	static struct seen seen[65];

	for (int i = 0; i < 64; i++)
		ck_assert_int_eq(omh_release_subscribe(record, &seen[i]), 0);
	assert_error(omh_release_subscribe(record, &seen[64]), ENOSPC, "64");
	omh_release_unsubscribe(record, &seen[7]);
	ck_assert_int_eq(omh_release_subscribe(record, &seen[64]), 0);
	release(0, 1);
	for (int i = 0; i < 65; i++)
		ck_assert_int_eq(seen[i].calls, i != 7);
}

static void release_the_next(void *addr, size_t length, unsigned flags, void *arg)
{
	record(addr, length, flags, arg);
	REQUIRE(omh_release_unsubscribe(release_the_next, arg) == -EDEADLK);
	REQUIRE(omh_finalize() == -EDEADLK);
	omh_release_report((char *)addr + PAGE, PAGE);
}

START_TEST(re_entry_is_delivered_and_ends)
{
	struct seen seen = { 0 };

	hits(3, 1, 0);
	omh_release_subscribe(release_the_next, &seen);
	release(0, 1);
	ck_assert_int_eq(seen.calls, 3);
	ck_assert(!hits(3, 1, 0));
}

static void put_it(void *addr, size_t length, unsigned flags, void *arg)
{
	REQUIRE(addr && length && flags && stats().invalidations == 1);
	put(arg);
}

START_TEST(a_callback_comes_after_invalidation_and_never_deregisters)
{
	omh_release_subscribe(put_it, get(0, 1, 0));
	release(0, 1);
	ck_assert_int_eq(mock.deregs, 0);
	omh_cache_progress(cache);
	ck_assert_int_eq(mock.deregs, 1);
}

static struct omh_watcher *watcher;

static struct omh_watch *watch(size_t first, size_t count, void *arg)
{
	struct omh_watch *result;

	REQUIRE(!omh_watch_add(watcher, page(first), count * PAGE, arg, &result));
	return result;
}

static void open_watcher(void)
{
	ck_assert_int_eq(omh_watcher_create(&watcher), 0);
}

static void close_watcher(void)
{
	ck_assert_int_eq(omh_watcher_destroy(watcher), 0);
}

START_TEST(a_released_watch_is_stale_at_once_and_delivered_later)
{
	struct seen a = { 0 }, b = { 0 }, c = { 0 };
	struct omh_watch *first = watch(0, 4, &a), *second = watch(0, 2, &b),
			 *third = watch(3, 1, &c);

	omh_hook_release(&fake_full, (uintptr_t)page(3), 1,
			 OMH_EVENT_PRECAUTION | OMH_EVENT_IN_ALLOCATOR);
	assert_error(omh_watch_check(first), ESTALE, "released");
	ck_assert_int_eq(omh_watch_check(second), 0);
	ck_assert_int_eq(a.calls, 0);
	omh_watch_remove(watcher, third);
	ck_assert_int_eq(omh_watcher_deliver(watcher, record), 0);
	ck_assert_int_eq(omh_watcher_deliver(watcher, record), 0);
	ck_assert(a.calls == 1 && !b.calls && !c.calls && a.addr == page(0) &&
		  a.length == 4 * PAGE);
	ck_assert_uint_eq(a.flags, OMH_EVENT_PRECAUTION | OMH_EVENT_LATE);
	ck_assert_int_eq(omh_watch_check(first), -ESTALE);
}

START_TEST(a_watch_that_could_miss_a_release_is_refused)
{
	struct omh_watch *refused;

	omh_release_begin(page(1), 1);
	assert_error(omh_watch_add(watcher, page(0), 2 * PAGE, NULL, &refused), EAGAIN,
		     "in flight");
	omh_release_end(page(1), 1);
	for (int i = 0; i < 64; i++)
		watch(0, 2, NULL);
	assert_error(omh_watch_add(watcher, page(0), 1, NULL, &refused), ENOSPC, "64");
	fake.refuses = true;
	assert_error(omh_watch_add(watcher, page(9), 1, NULL, &refused), ENOTSUP, "cannot be seen");
	assert_error(omh_watch_add(watcher, page(9), 0, NULL, &refused), EINVAL, "zero");
	assert_error(omh_watch_add(NULL, page(9), 1, NULL, &refused), EINVAL, "null");
}

START_TEST(watches_agree_with_page_versions)
{
	struct {
		struct omh_watch *watch;
		size_t first, count;
		bool released;
		struct seen seen;
	} all[40] = { 0 };
	unsigned seed = _i;

	for (int step = 0; step < 20000; step++) {
		const size_t first = next_random(&seed) % 100, count = 1 + next_random(&seed) % 9;
		const unsigned i = next_random(&seed) % COUNT(all);

		if (step % 5) {
			omh_watch_remove(watcher, all[i].watch);
			all[i].watch = watch(first, count, &all[i].seen);
			all[i].first = first;
			all[i].count = count;
			all[i].released = false;
			all[i].seen.calls = 0;
			continue;
		}
		release(first, count);
		if (i % 2)
			omh_watcher_deliver(watcher, record);
		for (int j = 0; j < COUNT(all); j++) {
			all[j].released |=
				all[j].first < first + count && first < all[j].first + all[j].count;
			REQUIRE(!all[j].watch ||
				!omh_watch_check(all[j].watch) == !all[j].released);
			REQUIRE(!(i % 2) || all[j].seen.calls == all[j].released);
		}
	}
	ck_assert_uint_lt(totals().arena_bytes, 64 << 10);
}

static void lose_twice(void)
{
	omh_hook_lost(&fake_full, "a neighbour took over");
	omh_hook_lost(&fake_full, "again");
}

START_TEST(lost_support_reaches_everyone_and_warns_once)
{
	struct seen subscriber = { 0 }, watched = { 0 };
	struct omh_watch *first = watch(0, 1, &watched);

	hits(0, 1, 0);
	omh_release_subscribe(record, &subscriber);
	ck_assert_str_eq(
		stderr_of(lose_twice),
		"opal_memhooks: releases cannot all be seen, so every use of a buffer registers it: full: a neighbour took over\n");
	ck_assert_uint_eq(omh_support(), 0);
	ck_assert(!hits(0, 1, 0) && !hits(0, 1, 0));
	ck_assert_int_eq(omh_watch_check(first), -ESTALE);
	omh_watcher_deliver(watcher, record);
	ck_assert(subscriber.calls == 1 &&
		  subscriber.flags & watched.flags & OMH_EVENT_SUPPORT_LOST);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "subscribers", true);

	tcase_add_test(tests, a_subscription_is_a_function_and_its_argument);
	tcase_add_test(tests, allocations_and_releases_have_their_own_audiences);
	tcase_add_test(tests, a_block_event_spares_the_caches);
	tcase_add_test(tests, subscribers_are_limited);
	tcase_add_test(tests, re_entry_is_delivered_and_ends);
	tcase_add_test(tests, a_callback_comes_after_invalidation_and_never_deregisters);

	tests = add_case(suite, "watches", true);
	tcase_add_checked_fixture(tests, open_watcher, close_watcher);
	tcase_add_test(tests, a_released_watch_is_stale_at_once_and_delivered_later);
	tcase_add_test(tests, a_watch_that_could_miss_a_release_is_refused);
	tcase_add_loop_test(tests, watches_agree_with_page_versions, 0, 4);
	tcase_add_test(tests, lost_support_reaches_everyone_and_warns_once);
}
