/* The footprint against a plain list of ranges. */
#include <check.h>
#include <stdlib.h>

#include "footprint.h"

#define RANGES 32
#define PAGE ((size_t)4096)
#define SPAN ((size_t)4 << 30)

static struct omh_footprint footprint;
static unsigned seed;

struct range {
	uintptr_t start;
	size_t length;
};

static size_t below(size_t limit)
{
	return ((size_t)rand_r(&seed) << 31 | (size_t)rand_r(&seed)) % limit;
}

/* Around the places where an index wraps, and now and then about as long as the span. */
static struct range any_range(void)
{
	static const uintptr_t places[] = { 0, SPAN - 200 * PAGE, (uintptr_t)0x7fff << 32 };
	size_t length = below(2) ? below(PAGE) : below(70 * PAGE);

	if (below(500) == 0)
		length += SPAN - 35 * PAGE;
	return (struct range){ places[below(3)] + below(4000 * PAGE), length + 1 };
}

static bool may_overlap(uintptr_t start, size_t length)
{
	return omh_footprint_may_overlap(&footprint, (void *)start, length);
}

START_TEST(no_overlap_is_missed_and_no_trace_is_left)
{
	struct range added[RANGES] = { 0 };
	int overlaps = 0;

	seed = (unsigned)_i;
	for (int round = 0; round < 20000; round++) {
		struct range *range = &added[below(RANGES)], query = any_range();

		omh_footprint_remove(&footprint, (void *)range->start, range->length);
		*range = any_range();
		omh_footprint_add(&footprint, (void *)range->start, range->length);
		ck_assert(may_overlap(range->start, 1) &&
			  may_overlap(range->start + range->length - 1, 1));
		for (range = added; range < added + RANGES; range++) {
			if (range->start < query.start + query.length &&
			    query.start < range->start + range->length) {
				ck_assert(may_overlap(query.start, query.length));
				overlaps++;
			}
		}
	}
	ck_assert_int_gt(overlaps, 1000);
	ck_assert(may_overlap(1, SIZE_MAX - 1) && may_overlap(UINTPTR_MAX - PAGE, SIZE_MAX));
	for (const struct range *range = added; range < added + RANGES; range++)
		omh_footprint_remove(&footprint, (void *)range->start, range->length);
	ck_assert(!may_overlap(0, SIZE_MAX));
}
END_TEST

START_TEST(neighbouring_pages_are_clear)
{
	omh_footprint_add(&footprint, (void *)(30 * PAGE), 4 * PAGE);
	ck_assert(!may_overlap(0, 30 * PAGE) && !may_overlap(34 * PAGE, SPAN / 2));
	ck_assert(!may_overlap(31 * PAGE, 0));
	omh_footprint_remove(&footprint, (void *)(30 * PAGE), 4 * PAGE);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("footprint");
	TCase *tests = tcase_create("footprint");
	SRunner *runner = srunner_create(suite);
	int failed;

	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, no_overlap_is_missed_and_no_trace_is_left, 1, 4);
	tcase_add_test(tests, neighbouring_pages_are_clear);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed != 0;
}
