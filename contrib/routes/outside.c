/* Routes on which the kernel takes pages with no memory call from this process. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef ROUTES_WITH_URING
#include <liburing.h>
#endif

#include "fixture.h"

enum {
	TRUNCATE = 0,
	PUNCH = 1 << 0,
	ELSEWHERE = 1 << 1,
	PRIVATE = 1 << 2,
	REMOVE = 1 << 3
};
enum {
	PUNCH_HOLE_KEEP_SIZE = 3
}; /* older headers lack the flags */

/* A first ring lowers the level before the buffer is cached, so the row tests the kernel's guard.
 */
static const char *map_beside_ring(struct route_fixture *fixture)
{
#ifdef ROUTES_WITH_URING
	struct io_uring ring;

	if (!io_uring_queue_init(1, &ring, 0))
		io_uring_queue_exit(&ring);
#endif
	return fixture_map_private(fixture);
}

static long advise_by_ring(struct route_fixture *fixture)
{
#ifdef ROUTES_WITH_URING
	struct io_uring ring;
	struct io_uring_cqe *completion;
	int result = io_uring_queue_init(1, &ring, 0);

	if (!result) {
		io_uring_prep_madvise(io_uring_get_sqe(&ring), fixture->target.start,
				      (off_t)fixture->target.length, MADV_DONTNEED);
		result = io_uring_submit(&ring);
		if (result > 0) {
			while ((result = io_uring_wait_cqe(&ring, &completion)) == -EINTR)
				continue;
			result = result ? result : completion->res;
		}
		io_uring_queue_exit(&ring);
	}
#else
	int result = -ENOSYS;

	(void)fixture;
#endif
	if (result)
		errno = -result;
	return result ? -1 : 0;
}

static const char *map_file(struct route_fixture *fixture)
{
	return fixture_map_file(fixture,
				fixture->route->variant & PRIVATE ? MAP_PRIVATE : MAP_SHARED);
}

static int cut_here(const struct route_fixture *fixture)
{
	if (fixture->route->variant & REMOVE)
		return madvise(fixture->target.start, fixture->target.length, MADV_REMOVE);
	if (fixture->route->variant & PUNCH)
		return fallocate(fixture->fd, PUNCH_HOLE_KEEP_SIZE, (off_t)fixture_unit(),
				 (off_t)fixture_unit());
	return ftruncate(fixture->fd, 0);
}

static long cut_file(struct route_fixture *fixture)
{
	if (!(fixture->route->variant & ELSEWHERE))
		return cut_here(fixture);
	int status = -1;
	pid_t child = fork();

	if (child == 0)
		_exit(cut_here(fixture) != 0);
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status ? -1 : 0;
}

/* As checkpointers do, to find the pages that are written from now on. */
static long clear_soft_dirty(struct route_fixture *fixture)
{
	fixture->fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
	return fixture->fd >= 0 && write(fixture->fd, "4", 1) == 1 ? 0 : -1;
}

#define ROW(title, ...)                                                                            \
	{                                                                                          \
		.group = "Outside libc", .name = (title), .way = ROUTE_BY_KERNEL, __VA_ARGS__      \
	}
#define FILE_ROW(title, variant_)                                                                  \
	ROW(title, .prepare = map_file, .release = cut_file, .reclaim = fixture_extend_file,       \
	    .flags = ROUTE_SHARED | ROUTE_NO_CALL | ((variant_)&PRIVATE ? ROUTE_FILE : 0),         \
	    .variant = (variant_))

const struct route outside_routes[] = {
	ROW("IORING_OP_MADVISE", .prepare = map_beside_ring, .release = advise_by_ring,
	    .flags = ROUTE_BLINDS | ROUTE_NO_CALL),
	FILE_ROW("ftruncate, shared file", TRUNCATE),
	FILE_ROW("ftruncate, shared file, by another process", TRUNCATE | ELSEWHERE),
	FILE_ROW("ftruncate, privately mapped file", TRUNCATE | PRIVATE),
	FILE_ROW("punched hole, shared file", PUNCH),
	FILE_ROW("punched hole, shared file, by another process", PUNCH | ELSEWHERE),
	FILE_ROW("madvise REMOVE, by another process", REMOVE | ELSEWHERE),
	ROW("soft-dirty bits cleared", .prepare = fixture_map_private, .release = clear_soft_dirty,
	    .flags = ROUTE_SILENT | ROUTE_COPIES | ROUTE_NO_CALL),
	{ 0 },
};
