/*
 * A watch is a registration for write-protect faults on which no page is ever protected: it brings
 * the events, and no fault of the host or of the kernel ever comes to us.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "component.h"
#include "components/memory/common/maps.h"
#include "watches.h"

/* The kernel's values, which older headers lack. */
#define WRITE_PROTECT _IOWR(UFFDIO, 0x06, uint64_t[3])
enum {
	USER_MODE_ONLY = 1,
	MODE_WRITE_PROTECT = 2,
	FEATURE_WRITE_PROTECT = 1
};

/* Out of the way of a host that expects open to give it the lowest numbers. */
enum {
	HIGH_DESCRIPTOR = 200
};

static _Atomic int descriptor = -1;
static _Atomic uint64_t device, inode;

static long call(long number, int fd, uintptr_t a, uintptr_t b)
{
	return omh_syscall(number, (uintptr_t)fd, a, b, 0, 0, 0);
}

static bool identify(int fd, uint64_t *its_device, uint64_t *its_inode)
{
	struct stat status;

	if (call(SYS_fstat, fd, (uintptr_t)&status, 0))
		return false;
	// NOLINTBEGIN(clang-analyzer-core.*): the call filled it
	*its_device = status.st_dev;
	*its_inode = status.st_ino;
	// NOLINTEND(clang-analyzer-core.*)
	return true;
}

const char *omh_uffd_open(void)
{
	struct uffdio_api api = { .api = UFFD_API,
				  .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
					      UFFD_FEATURE_EVENT_REMAP };
	/* Without the right to handle the kernel's faults, it needs no privilege. */
	int fd = (int)call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY, 0, 0);
	uint64_t its_device, its_inode;

	if (fd == -EPERM || fd == -EACCES || fd == -ENOSYS)
		return "userfaultfd is denied or absent (allow it in the seccomp profile)";
	if (fd < 0)
		return fd == -EINVAL ? "userfaultfd needs Linux 5.15" : "cannot open a userfaultfd";
	if (call(SYS_ioctl, fd, UFFDIO_API, (uintptr_t)&api) ||
	    !(api.features & FEATURE_WRITE_PROTECT) || !identify(fd, &its_device, &its_inode)) {
		call(SYS_close, fd, 0, 0);
		return "this kernel's userfaultfd lacks events or the write-protect mode";
	}
	long moved = call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);

	if (moved >= 0)
		call(SYS_close, fd, 0, 0);
	device = its_device;
	inode = its_inode;
	descriptor = moved >= 0 ? (int)moved : fd;
	return NULL;
}

int omh_uffd_descriptor(void)
{
	int fd = descriptor;
	uint64_t its_device, its_inode;

	return identify(fd, &its_device, &its_inode) && its_device == device && its_inode == inode
		       ? fd
		       : -1;
}

int omh_uffd_number(void)
{
	return descriptor;
}

void omh_uffd_close(void)
{
	int fd = omh_uffd_descriptor();

	descriptor = -1;
	if (fd >= 0)
		call(SYS_close, fd, 0, 0);
}

bool omh_uffd_watch(int fd, uintptr_t start, size_t length)
{
	struct uffdio_register request = { { start, length }, MODE_WRITE_PROTECT, 0 };

	return !call(SYS_ioctl, fd, UFFDIO_REGISTER, (uintptr_t)&request);
}

struct survey {
	int fd;
	uintptr_t start, end; /* asked for */
	uintptr_t low, high;  /* the mappings found so far, which touch one another */
};

static bool extend(const struct omh_mapping *mapping, void *arg)
{
	struct survey *survey = arg;

	if (!mapping->anonymous || mapping->start > survey->high)
		return false;
	if (mapping->start < survey->low)
		survey->low = mapping->start;
	survey->high = mapping->end;
	return survey->high < survey->end;
}

/* Watching a part would split the mapping: that breaks mremap, and uses up vm.max_map_count. */
bool omh_uffd_watch_mappings(int fd, uintptr_t start, size_t length)
{
	struct survey survey = { fd, start, start + length, start, start };

	return omh_maps_walk(start, extend, &survey) && survey.high >= survey.end &&
	       omh_uffd_watch(fd, survey.low, survey.high - survey.low);
}

/* Older kernels let any userfaultfd end any watch. Watching first fails on another's. */
static bool unwatch_ours(int fd, uintptr_t start, uintptr_t end)
{
	struct uffdio_range range = { start, end - start };

	return omh_uffd_watch(fd, start, end - start) &&
	       !call(SYS_ioctl, fd, UFFDIO_UNREGISTER, (uintptr_t)&range);
}

static bool unwatch_mapping(const struct omh_mapping *mapping, void *arg)
{
	const struct survey *survey = arg;

	if (mapping->anonymous && mapping->start < survey->end)
		unwatch_ours(survey->fd,
			     mapping->start > survey->start ? mapping->start : survey->start,
			     mapping->end < survey->end ? mapping->end : survey->end);
	return mapping->end < survey->end;
}

void omh_uffd_unwatch(int fd, uintptr_t start, size_t length)
{
	struct survey survey = { fd, start, start + length, 0, 0 };

	if (!unwatch_ours(fd, start, survey.end))
		omh_maps_walk(start, unwatch_mapping, &survey);
}

void omh_uffd_lift(uintptr_t start, size_t length)
{
	int fd = omh_uffd_descriptor();

	if (fd < 0 || !length || start + length < start)
		return;
	/* Nothing may stay cached that is no longer watched, even if the mremap then fails. */
	omh_ticket ticket = omh_hook_release_begin_lean(start, length, OMH_EVENT_PRECAUTION);

	omh_uffd_unwatch(fd, start, length);
	omh_hook_release_end(ticket);
}

/*
 * The kernel counts a release from before its pages go until its event has been read, and while
 * any is counted refuses this ioctl before it looks at the argument, which is never valid.
 */
enum omh_uffd_state omh_uffd_state(int fd)
{
	long error = call(SYS_ioctl, fd, WRITE_PROTECT, (uintptr_t)-4096);

	return error == -EFAULT	  ? OMH_UFFD_QUIET
	       : error == -EAGAIN ? OMH_UFFD_PENDING
				  : OMH_UFFD_GONE;
}

void omh_uffd_pause(void)
{
	omh_syscall(SYS_nanosleep, (uintptr_t) & (struct timespec){ 0, 1000 }, 0, 0, 0, 0, 0);
}
