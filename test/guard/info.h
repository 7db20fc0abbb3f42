/* What the guard tests share. */
#ifndef TEST_GUARD_INFO_H
#define TEST_GUARD_INFO_H

#include "opal_memhooks_guard.h"
#include "test/registrars/suite.h"

static inline struct omh_guard_info info_of(const void *buffer)
{
	struct omh_guard_info info = { .size = sizeof(info) };

	ck_assert_int_eq(omh_guard_read_info(buffer, &info), 0);
	return info;
}

#endif
