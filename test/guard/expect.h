/* What the guard tests share. */
#ifndef TEST_GUARD_EXPECT_H
#define TEST_GUARD_EXPECT_H

#include <check.h>
#include <string.h>

#include "opal_memhooks_guard.h"
#include "test/guard/run.h"

static inline void expect_error(int result, int error, const char *cause)
{
	ck_assert_int_eq(result, -error);
	ck_assert_msg(strstr(omh_last_error(), cause), "\"%s\" lacks \"%s\"", omh_last_error(),
		      cause);
}

static inline struct omh_guard_info info_of(const void *buffer)
{
	struct omh_guard_info info = { .size = sizeof(info) };

	ck_assert_int_eq(omh_guard_read_info(buffer, &info), 0);
	return info;
}

#endif
