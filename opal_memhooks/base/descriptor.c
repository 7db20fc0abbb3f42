/* Descriptors that the library keeps in a host that knows nothing of them. Hook context, general
 * registers. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/high_fd.h"
#include "private.h"

static long call(long number, long fd, uintptr_t a, uintptr_t b)
{
	return omh_syscall(number, (uintptr_t)fd, a, b, 0, 0, 0);
}

long omh_descriptor_move_aside(long fd)
{
	const long moved = fd < 0 ? fd : call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, OMH_HIGH_FD);

	if (moved < 0)
		return fd;
	call(SYS_close, fd, 0, 0);
	return moved;
}

bool omh_descriptor_keep(struct omh_descriptor *descriptor, long fd)
{
	struct stat status;

	fd = omh_descriptor_move_aside(fd);
	if (fd < 0)
		return false;
	if (call(SYS_fstat, fd, (uintptr_t)&status, 0)) {
		call(SYS_close, fd, 0, 0);
		return false;
	}
	// NOLINTBEGIN(clang-analyzer-core.*): the call filled it
	descriptor->device = status.st_dev;
	descriptor->inode = status.st_ino;
	// NOLINTEND(clang-analyzer-core.*)
	descriptor->number = (int)fd;
	return true;
}

int omh_descriptor_check(const struct omh_descriptor *descriptor)
{
	const int fd = descriptor->number;
	struct stat status;

	if (fd < 0 || call(SYS_fstat, fd, (uintptr_t)&status, 0))
		return -1;
	// NOLINTNEXTLINE(clang-analyzer-core.*): the call filled it
	return status.st_dev == descriptor->device && status.st_ino == descriptor->inode ? fd : -1;
}

void omh_descriptor_close(struct omh_descriptor *descriptor)
{
	const int fd = omh_descriptor_check(descriptor);

	descriptor->number = -1;
	if (fd >= 0)
		call(SYS_close, fd, 0, 0);
}
