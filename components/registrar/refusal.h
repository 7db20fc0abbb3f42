/* What the registrars that pin pages say when the kernel or a driver refuses. */
#ifndef OMH_REGISTRAR_REFUSAL_H
#define OMH_REGISTRAR_REFUSAL_H

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>

#include <opal_memhooks.h>

/* In bytes; SIZE_MAX if there is none. */
static inline size_t locked_memory_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	return (size_t)limit.rlim_cur;
}

static inline int refuse_pin(int error, const char *who, const void *addr, size_t length)
{
	size_t limit = locked_memory_limit();

	/* Verbs has another errno for a limit of zero. */
	if ((error == -ENOMEM && limit != SIZE_MAX) || (error == -EPERM && !limit))
		return omh_set_error(
			error,
			"%s cannot pin %zu KiB more: the locked-memory limit is %zu KiB "
			"(raise it with ulimit -l)",
			who, length / 1024, limit / 1024);
	if (error == -EFAULT)
		return omh_set_error(error,
				     "%s cannot pin %zu KiB at %p: it is read-only, unmapped or "
				     "a shared mapping of a disk file (copy it to ordinary memory)",
				     who, length / 1024, addr);
	return omh_set_error(error, "%s cannot pin %zu KiB at %p: %s", who, length / 1024, addr,
			     strerror(-error));
}

#endif
