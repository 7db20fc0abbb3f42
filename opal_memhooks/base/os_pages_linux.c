/* What kind of pages a range has, for a miss. Any thread, but not from a hook. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/os.h"

/* The head of PROCMAP_QUERY's argument, which older headers lack. The kernel takes any prefix. */
struct query {
	uint64_t size, flags, address, start, end, rights;
};
#define QUERY _IOWR('f', 17, char[104])
#define READABLE 0x01
#define THIS_OR_NEXT 0x10

#define CLOSED (-1)
#define UNAVAILABLE (-2)

/* Kept open, since opening it costs ten times what a query does. */
static _Atomic long maps = CLOSED;

static long ask(long fd, struct query *query)
{
	query->size = sizeof(*query);
	return omh_syscall(SYS_ioctl, (uintptr_t)fd, QUERY, (uintptr_t)query, 0, 0, 0);
}

static bool answers(long fd)
{
	return fd >= 0 && !ask(fd, &(struct query){ .flags = THIS_OR_NEXT });
}

static void close_fd(long fd)
{
	omh_syscall(SYS_close, (uintptr_t)fd, 0, 0, 0, 0, 0);
}

static long open_maps(void)
{
	/* /proc/self is empty once the main thread has exited. */
	const long fd =
		omh_syscall(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t) "/proc/thread-self/maps",
			    O_RDONLY | O_CLOEXEC, 0, 0, 0);
	const long usable = answers(fd) ? fd : fd == -EMFILE ? CLOSED : UNAVAILABLE;
	long current = CLOSED;

	if (atomic_compare_exchange_strong(&maps, &current, usable))
		current = usable;
	if (fd >= 0 && fd != current)
		close_fd(fd);
	return current;
}

void omh_os_inspect_close(void)
{
	const long fd = atomic_exchange(&maps, CLOSED);

	/* The program may have closed it, and be using the number for a file of its own. */
	if (answers(fd))
		close_fd(fd);
}

/* The kernel reads the signal set before it rejects the operation. */
static bool can_read(uintptr_t address)
{
	return omh_syscall(SYS_rt_sigprocmask, ~0u, address, 0, sizeof(uint64_t), 0, 0) != -EFAULT;
}

/* Before Linux 6.11 no cheap call gives the rights of a range, so its ends stand for it. */
static enum omh_pages sample(uintptr_t start, uintptr_t end)
{
	const uintptr_t last = end - omh_page_size;
	const bool readable = can_read(start) && (last == start || can_read(last));

	if ((!readable || last - start > omh_page_size) && !omh_os_is_mapped(start, end - start))
		return OMH_PAGES_MISSING;
	return readable ? OMH_PAGES_READABLE : OMH_PAGES_UNREADABLE;
}

enum omh_pages omh_os_inspect(uintptr_t *start, uintptr_t *end)
{
	enum omh_pages pages = OMH_PAGES_READABLE;
	struct query query = { .end = *start };
	uintptr_t lowest = *start;
	long fd = atomic_load(&maps);

	if (fd == CLOSED)
		fd = open_maps();
	if (fd < 0)
		return sample(*start, *end);
	while (query.end < *end) {
		query.address = query.end;
		const long error = ask(fd, &query);

		if (error == -ENOENT)
			return OMH_PAGES_MISSING;
		if (error) {
			/* The descriptor is no longer ours, so the next call opens another. */
			if (!answers(fd))
				atomic_compare_exchange_strong(&maps, &fd, CLOSED);
			return sample(*start, *end);
		}
		if (!(query.rights & READABLE))
			pages = OMH_PAGES_UNREADABLE;
		if (query.start < lowest)
			lowest = query.start;
	}
	*start = lowest;
	*end = query.end;
	return pages;
}
