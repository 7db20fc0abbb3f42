/* The locked-memory limit, for tests that may run as root. */
#ifndef TEST_REGISTRARS_LIMIT_H
#define TEST_REGISTRARS_LIMIT_H

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "suite.h"

/* Sets a locked-memory limit that binds root too. */
static inline void limit_locked_memory(size_t bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = { 0 };

	ck_assert(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }));
	ck_assert(!syscall(SYS_capset, &header, none));
}

#endif
