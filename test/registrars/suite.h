/* What the registrars' test programs share. */
#ifndef TEST_REGISTRARS_SUITE_H
#define TEST_REGISTRARS_SUITE_H

#include <check.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "opal_memhooks.h"

#define ck_refused(call, error, words)                                                             \
	do {                                                                                       \
		ck_assert_int_eq(call, error);                                                     \
		ck_assert_msg(strstr(omh_last_error(), words), "it said: %s", omh_last_error());   \
	} while (0)
#define ck_ok(call) ck_assert_msg(!(call), "%s: %s", #call, omh_last_error())

static inline char *map_filled(size_t length, int byte)
{
	char *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert(pages != MAP_FAILED);
	return memset(pages, byte, length);
}

static inline struct omh_cache *cache_over(const struct omh_registrar *registrar)
{
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = registrar };
	struct omh_cache *cache;

	ck_ok(omh_init());
	ck_ok(omh_cache_create(&attr, &cache));
	return cache;
}

static inline int run_tests(const char *name, TCase *tests)
{
	Suite *suite = suite_create(name);
	SRunner *runner = srunner_create(suite);

	tcase_set_timeout(tests, 120);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

#endif
