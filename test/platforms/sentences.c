/* Error sentences are kept in a shared ring, yet each thread must read only its own. */
#include <pthread.h>
#include <stdio.h>

#include <opal_memhooks.h>

#include "test/registrars/suite.h"

enum {
	PROMISED = 1024 /* other threads, by omh_last_error(3) */
};

static void *fail_often(void *number)
{
	char expected[32];

	ck_assert_str_eq(omh_last_error(), "no call has failed in this thread");
	for (int i = 0; i < 3; i++)
		omh_set_error(-1, "thread %p", number);
	snprintf(expected, sizeof(expected), "thread %p", number);
	ck_assert_str_eq(omh_last_error(), expected);
	return NULL;
}

static void fail_in_threads(uintptr_t count)
{
	pthread_t thread;

	while (count--)
		ck_assert(!pthread_create(&thread, NULL, fail_often, (void *)count) &&
			  !pthread_join(thread, NULL));
}

/* Whether the slot that it is written to is new, about to be given up, or just past that. */
START_TEST(a_sentence_outlasts_the_promised_number_of_threads)
{
	static const unsigned ages[] = { 0, PROMISED - 1, PROMISED + 1 };

	omh_set_error(-1, "earlier");
	fail_in_threads(ages[_i]);
	omh_set_error(-1, "ours, after %s", omh_last_error());
	const char *sentence = omh_last_error();

	fail_in_threads(PROMISED);
	ck_assert_str_eq(sentence, "ours, after earlier");
	ck_assert_ptr_eq(omh_last_error(), sentence);
}
END_TEST

START_TEST(an_overwritten_sentence_is_not_taken_for_ones_own)
{
	omh_set_error(-1, "ours");
	fail_in_threads((uintptr_t)2 * PROMISED);
	ck_assert_ptr_nonnull(strstr(omh_last_error(), "forgotten"));
	omh_set_error(-1, "ours again");
	ck_assert_str_eq(omh_last_error(), "ours again");
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("sentences");

	tcase_add_loop_test(tests, a_sentence_outlasts_the_promised_number_of_threads, 0, 3);
	tcase_add_test(tests, an_overwritten_sentence_is_not_taken_for_ones_own);
	return run_tests("platforms", tests);
}
