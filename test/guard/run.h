#ifndef TEST_RUN_H
#define TEST_RUN_H

#include <check.h>

/* Each test in a child of its own, under a time-out. The result is for main. */
static inline int run_tests(TCase *tests)
{
	Suite *suite = suite_create("opal_memhooks");
	SRunner *runner = srunner_create(suite);

	tcase_set_timeout(tests, 120);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed != 0;
}

#endif
