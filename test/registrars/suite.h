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

/* All that a cache learns of a bundled registrar, which is more than its size field admits. */
static inline const struct omh_registrar *whole(const struct omh_registrar *registrar)
{
	ck_assert_uint_eq(registrar->size, offsetof(struct omh_registrar, reg_with));
	return registrar;
}

/* Calls reg_with as the cache of a device does. fd is a dma-buf, or -1 for peer memory. */
#define DEVICE_ADDRESS ((void *)0x7000200000)
enum {
	DEVICE_LENGTH = 128 << 10,
	DEVICE_OFFSET = 64 << 10
};
static inline int reg_device(const struct omh_registrar *registrar, const char *name, int fd,
			     void **key)
{
	const struct omh_device device = { .size = sizeof(device), .name = name };
	const struct omh_registration what = { .size = sizeof(what),
					       .addr = DEVICE_ADDRESS,
					       .length = DEVICE_LENGTH,
					       .access = OMH_ACCESS_REMOTE_WRITE,
					       .dmabuf_fd = fd,
					       .dmabuf_offset = DEVICE_OFFSET,
					       .device = &device };

	return whole(registrar)->reg_with(registrar->context, &what, key);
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
