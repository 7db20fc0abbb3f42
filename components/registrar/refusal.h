/* What the registrars that pin pages say when the kernel or a driver refuses. */
#ifndef OMH_REGISTRAR_REFUSAL_H
#define OMH_REGISTRAR_REFUSAL_H

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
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
	if (error == -ENOMEM)
		return omh_set_error(error,
				     "%s cannot pin %zu KiB more: there is no locked-memory limit, "
				     "so the job's memory or the adapter's table is full",
				     who, length / 1024);
	if (error == -EFAULT)
		return omh_set_error(error,
				     "%s cannot pin %zu KiB at %p: it is read-only, unmapped or "
				     "a shared mapping of a disk file (copy it to ordinary memory)",
				     who, length / 1024, addr);
	return omh_set_error(error, "%s cannot pin %zu KiB at %p: %s", who, length / 1024, addr,
			     strerror(-error));
}

/* With fork protection, libibverbs marks base pages, which the kernel refuses within a huge one. */
static inline int refuse_verbs_pin(int error, const char *who, const void *addr, size_t length)
{
	if (error == -EINVAL && !getenv("RDMAV_HUGEPAGES_SAFE"))
		return omh_set_error(error,
				     "%s cannot pin %zu KiB at %p: the range or the rights are "
				     "invalid (for huge pages, set RDMAV_HUGEPAGES_SAFE=1)",
				     who, length / 1024, addr);
	return refuse_pin(error, who, addr, length);
}

/*
 * Peer memory gives EFAULT both for a full BAR and for a missing module. Either becomes a request
 * for eviction, which mends the first and costs little in the second.
 */
static inline int refuse_device(int error, const char *who, const struct omh_registration *what)
{
	const char *name = what->device->name;

	if (error == -ENOMEM || error == -ENOSPC || error == -EFAULT)
		return omh_set_error(
			-ENOSPC,
			"%s cannot map %zu KiB more of %s: its BAR space is full (hold "
			"less at once), or it has neither dma-buf nor a peer-memory "
			"module (load one)",
			who, what->length / 1024, name);
	return omh_set_error(error, "%s cannot map %zu KiB of %s at %p: %s", who,
			     what->length / 1024, name, what->addr, strerror(-error));
}

#endif
