/* The eviction policy, by its hits against the offline optimum's. */
#include <stdio.h>

#include "mock.h"
#include "private.h"
#include "test/bench/optimum.h"

#define PASSES ((size_t)20)

static struct step steps[200000];
static size_t step_count;

static void use(size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		steps[step_count++] =
			(struct step){ (i + 1) * 2 * PAGE, (i + 1) * 2 * PAGE + PAGE, false };
}

/* Through a simulated cache, whose addresses need not be mapped. Gives the misses. */
static long replay(size_t max_regions, size_t max_bytes)
{
	const long before = mock.regs;

	reopen((struct omh_cache_attr){ .max_regions = max_regions,
					.max_bytes = max_bytes,
					.flags = OMH_CACHE_SIMULATED },
	       mock_registrar);
	for (size_t i = 0; i < step_count; i++)
		hits_at((void *)steps[i].start, steps[i].end - steps[i].start);
	return mock.regs - before;
}

static void loop_just_over(size_t limit)
{
	for (size_t pass = 0; pass < PASSES; pass++)
		use(0, limit + (limit + 99) / 100);
}

static void loop_half_over(size_t limit)
{
	for (size_t pass = 0; pass < PASSES; pass++)
		use(0, limit * 3 / 2);
}

static void hot_set_between_scans(size_t limit)
{
	for (size_t pass = 0; pass < PASSES; pass++) {
		use(0, limit / 2);
		use(0, limit / 2);
		use((2 * pass + 1) * limit, 2 * limit);
	}
}

static void changing_working_set(size_t limit)
{
	for (size_t pass = 0; pass < 4 * PASSES; pass++)
		use(pass / PASSES * limit, limit * 9 / 10);
}

/* As in double buffering through a large array. */
static void pairs_used_twice(size_t limit)
{
	for (size_t first = 0; first < 2 * PASSES * limit; first += 2) {
		use(first, 2);
		use(first, 2);
	}
}

static const struct {
	const char *name;
	void (*make)(size_t limit);
	size_t percent;
} patterns[] = {
	{ "a loop 1% over", loop_just_over, 90 },
	{ "a loop 50% over", loop_half_over, 90 },
	{ "a hot set between scans", hot_set_between_scans, 90 },
	{ "a working set that changes", changing_working_set, 90 },
	{ "new pairs that are used twice", pairs_used_twice, 80 },
};

START_TEST(hits_come_close_to_the_optimum)
{
	const size_t limit = _i / COUNT(patterns) ? 100 : 20, which = _i % COUNT(patterns);
	size_t best, ours;

	patterns[which].make(limit);
	best = step_count - optimum(steps, step_count, limit * PAGE).registrations;
	ours = step_count - (size_t)(_i % 2 ? replay(limit, 0) : replay(0, limit * PAGE));
	printf("%s, %zu regions: %.1f%% of the optimum's hits\n", patterns[which].name, limit,
	       100.0 * (double)ours / (double)best);
	ck_assert_uint_le(ours, best);
	ck_assert_uint_ge(100 * ours, patterns[which].percent * best);
}

/* Under a limit on regions a large one is the dearest to lose; under one on bytes, the cheapest. */
START_TEST(regions_are_weighed_by_their_cost)
{
	const struct step large = { (size_t)1 << 40, ((size_t)1 << 40) + (4 << 20), false };

	for (size_t pass = 0; pass < PASSES; pass++) {
		use(0, 8);
		steps[step_count++] = large;
	}
	if (_i) {
		replay(6, 0);
		ck_assert_int_lt(mock.total_bytes, 3 * (4 << 20));
	} else {
		ck_assert_int_le(replay(0, (4 << 20) + 6 * PAGE), 9 + 3 * PASSES);
	}
}

/* A multigrid cycle, with four buffers on each level, and no room for all of the finest. */
START_TEST(one_large_region_goes_before_many_small)
{
	static const size_t pages[] = { 51, 13, 4 }, order[] = { 0, 1, 2, 2, 1, 0 };
	const size_t limit = 203 * PAGE;

	for (size_t i = 0; i < 5 * PASSES * COUNT(order) * 4; i++) {
		const size_t level = order[i / 4 % COUNT(order)];
		const size_t start = (1 + 4 * level + i % 4) * 64 * PAGE;

		steps[step_count++] = (struct step){ start, start + pages[level] * PAGE, false };
	}
	ck_assert_int_le(2 * replay(0, limit),
			 3 * (long)optimum(steps, step_count, limit).registrations);
}

/* It goes once the misses that it causes have cost about as much as registering it again. */
START_TEST(a_huge_region_stays_only_while_it_pays)
{
	const struct step huge = { (size_t)1 << 40, ((size_t)1 << 40) + (64 << 20), false };

	steps[step_count++] = huge;
	for (size_t pass = 0; pass < PASSES; pass++) {
		use(0, _i ? 110 : 1000);
		if (_i)
			steps[step_count++] = huge;
	}
	const long misses = replay(0, (64 << 20) + 100 * PAGE);

	if (_i)
		ck_assert_int_lt(mock.total_bytes, 2 * (64 << 20));
	else
		ck_assert_int_lt(misses, 3 * 1000);
}

START_TEST(a_region_that_is_larger_than_its_uses_shrinks)
{
	steps[step_count++] = (struct step){ 2 * PAGE, 8 * PAGE, false };
	for (size_t pass = 0; pass < 10 * PASSES; pass++) {
		use(0, 1);
		use(10, 3);
	}
	ck_assert_int_lt(replay(0, 8 * PAGE), 20);
}

START_TEST(a_simulated_cache_feels_no_real_release)
{
	reopen((struct omh_cache_attr){ .flags = OMH_CACHE_SIMULATED }, mock_registrar);
	omh_release_begin(page(0), PAGE);
	ck_assert(!hits_at(page(0), 1) && hits_at(page(0), 1));
	omh_release_end(page(0), PAGE);
	omh_release_report(page(0), PAGE);
	ck_assert(hits_at(page(0), 1));
	omh_cache_invalidate(cache, page(0), 1);
	ck_assert(!hits_at(page(0), 1));
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "evict", true);

	tcase_add_loop_test(tests, hits_come_close_to_the_optimum, 0, 2 * COUNT(patterns));
	tcase_add_loop_test(tests, regions_are_weighed_by_their_cost, 0, 2);
	tcase_add_test(tests, one_large_region_goes_before_many_small);
	tcase_add_loop_test(tests, a_huge_region_stays_only_while_it_pays, 0, 2);
	tcase_add_test(tests, a_region_that_is_larger_than_its_uses_shrinks);
	tcase_add_test(tests, a_simulated_cache_feels_no_real_release);
}
