/* The advice to keep memory: who gets it, and what counts as churn. */
#include <check.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "components/bridge/job/advice.h"

#define MIB ((uint64_t)1 << 20)
#define SECOND ((uint64_t)1000000)

static const struct {
	struct advice_usage usage;
	bool is_advised;
	unsigned percent;
} jobs[] = {
	{ { 100 * SECOND, 25 * SECOND, 900 * MIB, 100 * MIB, 140 * MIB }, true, 25 },
	{ { 100 * SECOND, 25 * SECOND, 900 * MIB, 100 * MIB, 139 * MIB }, false, 25 },
	{ { 100 * SECOND, 25 * SECOND, 900 * MIB, 100 * MIB, 0 }, false, 25 },
	{ { 100 * SECOND, 3 * SECOND + 1000, 900 * MIB, MIB, 9 * MIB }, true, 3 },
	{ { 100 * SECOND, 3 * SECOND, 900 * MIB, MIB, 9 * MIB }, false, 3 },
	{ { SECOND / 50, SECOND / 100, 20 * MIB, MIB, 9 * MIB }, false, 50 },
	{ { 1, UINT64_MAX, UINT64_MAX, UINT64_MAX / 2, UINT64_MAX }, true, 100 },
	{ { 0 }, false, 0 },
};

START_TEST(needs_a_gain_and_the_room)
{
	struct advice advice;

	advice_reach(&advice, &jobs[_i].usage);
	ck_assert_int_eq(advice.keep_memory, jobs[_i].is_advised);
	ck_assert_uint_eq(advice.percent, jobs[_i].percent);
	ck_assert_int_eq(strstr(advice.text, "--keep-memory") != NULL, jobs[_i].is_advised);
}
END_TEST

START_TEST(ranks_share_the_room)
{
	struct advice_usage sum = { 0 };
	struct advice advice;

	advice_add(&sum, &jobs[0].usage);
	advice_add(&sum, &jobs[0].usage);
	advice_reach(&advice, &sum);
	ck_assert_uint_eq(advice.percent, 25);
	ck_assert(!advice.keep_memory);
}
END_TEST

START_TEST(churn_is_what_went_back_and_was_touched_again)
{
	struct advice_usage usage;

	advice_measure(&usage, 1024 * MIB);
	ck_assert_uint_eq(usage.churn_us, 0);
	for (int i = 0; i < 64; i++) {
		char *const block =
			mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		munmap(memset(block, 1, MIB), MIB);
	}
	advice_measure(&usage, 0);
	ck_assert_uint_eq(usage.churn_us, 0);
	advice_measure(&usage, 20 * MIB);
	ck_assert_uint_eq(usage.churn_bytes, 20 * MIB);
	ck_assert_uint_gt(usage.churn_us, 0);
	ck_assert_uint_gt(usage.room_bytes, usage.peak_bytes);
}
END_TEST

int main(void)
{
	Suite *const suite = suite_create("advice");
	TCase *const tests = tcase_create("advice");
	SRunner *const runner = srunner_create(suite);

	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, needs_a_gain_and_the_room, 0, sizeof(jobs) / sizeof(*jobs));
	tcase_add_test(tests, ranks_share_the_room);
	tcase_add_test(tests, churn_is_what_went_back_and_was_touched_again);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	return srunner_ntests_failed(runner) != 0;
}
