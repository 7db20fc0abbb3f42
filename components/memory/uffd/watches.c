/*
 * A watch is a registration for write-protect faults on which no page is ever protected: it brings
 * the events, and no fault of the host or of the kernel ever comes to us. Hook context,
 * general registers.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "private.h"
#include "watches.h"

/* The kernel's values, which older headers lack. */
#define WRITE_PROTECT _IOWR(UFFDIO, 0x06, uint64_t[3])
#define CONTINUE _IOWR(UFFDIO, 0x07, uint64_t[4])
enum {
	USER_MODE_ONLY = 1,
	MODE_WRITE_PROTECT = 2,
	CONTINUE_DONTWAKE = 1,
	FEATURE_WRITE_PROTECT = 1
};

/* The kernel answers nothing through watcher while one of its events is pending. So questions go
 * through asker, which watches nothing. */
static struct omh_descriptor watcher = { .number = -1 }, asker = { .number = -1 };
struct omh_spans omh_uffd_barred, omh_uffd_watched;
/* A page that cannot be read, or 0 if this kernel's answers are of no use. */
static _Atomic uintptr_t unreadable;

static long call(long number, int fd, uintptr_t a, uintptr_t b)
{
	return omh_syscall(number, (uintptr_t)fd, a, b, 0, 0, 0);
}

static const char *open_descriptor(struct omh_descriptor *descriptor)
{
	/* Without the right to handle the kernel's faults, it needs no privilege. Before Linux 5.11
	 * there is no such flag, and by default no privilege is needed anyway. */
	int fd = (int)call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY, 0, 0);
	struct uffdio_api api;

	if (fd == -EINVAL)
		fd = (int)call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK, 0, 0);
	if (fd == -EPERM || fd == -EACCES || fd == -ENOSYS)
		return "userfaultfd is denied or absent (allow it in the container's seccomp profile)";
	if (fd < 0)
		return "cannot open a userfaultfd";
	/* Field by field, here and below, or the compiler may call memset. */
	api.api = UFFD_API;
	api.features =
		UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP;
	api.ioctls = 0;
	if (call(SYS_ioctl, fd, UFFDIO_API, (uintptr_t)&api) ||
	    !(api.features & FEATURE_WRITE_PROTECT)) {
		call(SYS_close, fd, 0, 0);
		return "this kernel's userfaultfd lacks events or the write-protect mode";
	}
	return omh_descriptor_keep(descriptor, fd) ? NULL : "cannot open a userfaultfd";
}

/*
 * Whether the range lies in one watched mapping. The kernel checks that first, and refuses with
 * ENOENT; then it finds a huge page in place, or fails to read the source, and changes nothing.
 */
static bool is_in_watched_mapping(uintptr_t start, size_t length, uintptr_t source)
{
	struct uffdio_copy copy;
	long error;

	copy.dst = start;
	copy.src = source;
	copy.len = length;
	copy.mode = UFFDIO_COPY_MODE_DONTWAKE;
	copy.copy = 0;
	error = call(SYS_ioctl, asker.number, UFFDIO_COPY, (uintptr_t)&copy);
	return error == -EFAULT || error == -EEXIST;
}

/* The kernel does not promise those answers, so try both. The page is kept for good, since a thread
 * that asks may outlast the component. */
static void learn_to_ask(void)
{
	static uintptr_t pages;
	const size_t page = omh_page_size;

	if (!pages) {
		const long mapped = omh_syscall(SYS_mmap, 0, 2 * page, PROT_NONE,
						MAP_PRIVATE | MAP_ANONYMOUS, (uintptr_t)-1, 0);

		pages = mapped > 0 ? (uintptr_t)mapped : 0;
	}
	if (!pages || open_descriptor(&asker) || is_in_watched_mapping(pages, page, pages + page) ||
	    !omh_uffd_watch(watcher.number, pages, page))
		return;
	if (is_in_watched_mapping(pages, page, pages + page) &&
	    !is_in_watched_mapping(pages, 2 * page, pages + page))
		unreadable = pages + page;
	omh_uffd_unwatch(watcher.number, pages, page);
}

const char *omh_uffd_open(void)
{
	const char *why = open_descriptor(&watcher);

	if (!why)
		learn_to_ask();
	return why;
}

int omh_uffd_descriptor(void)
{
	return omh_descriptor_check(&watcher);
}

int omh_uffd_number(void)
{
	return watcher.number;
}

void omh_uffd_close(void)
{
	unreadable = 0;
	omh_spans_clear(&omh_uffd_watched);
	omh_descriptor_close(&watcher);
	omh_descriptor_close(&asker);
}

bool omh_uffd_can_ask(void)
{
	return unreadable;
}

/*
 * Only a file's pages can be continued, so anonymous memory is refused with EINVAL. A file's are at
 * most mapped, as by a read, but that is not ours to do under another userfaultfd's watch.
 */
static bool is_in_anonymous_mapping(uintptr_t start, size_t length, uintptr_t source)
{
	uint64_t request[4];

	request[0] = start;
	request[1] = length;
	request[2] = CONTINUE_DONTWAKE;
	request[3] = 0;
	/* Part of a hugetlb file's page gives EINVAL too, but fails the first question. */
	return is_in_watched_mapping(start, length, source) &&
	       call(SYS_ioctl, asker.number, CONTINUE, (uintptr_t)request) == -EINVAL;
}

/* If the range has several mappings, a binary search finds the end of each. */
static bool is_all(bool (*is_in_one)(uintptr_t, size_t, uintptr_t), uintptr_t start, size_t length)
{
	const uintptr_t source = unreadable;

	while (length && source && !is_in_one(start, length, source)) {
		size_t good = 0;

		for (size_t step = (size_t)1 << (63 - __builtin_clzll(length));
		     step >= omh_page_size; step /= 2)
			if (step < length - good && is_in_one(start, good + step, source))
				good += step;
		if (!good)
			return false;
		start += good;
		length -= good;
	}
	return !length || source;
}

bool omh_uffd_is_watched(uintptr_t start, size_t length)
{
	return is_all(is_in_watched_mapping, start, length);
}

/*
 * The last page alone spares a new or grown mapping the search. The watch changes nothing, but
 * fails if the pages are another userfaultfd's. Ours can be on a file by accident: another thread
 * may map one into a mapping between its survey and its watch.
 */
bool omh_uffd_watch_again(int fd, uintptr_t start, size_t length)
{
	return omh_spans_overlap(&omh_uffd_watched, start, start + 1) &&
	       omh_uffd_is_watched(start + length - omh_page_size, omh_page_size) &&
	       omh_uffd_is_watched(start, length - omh_page_size) &&
	       omh_uffd_watch(fd, start, length) && is_all(is_in_anonymous_mapping, start, length);
}

bool omh_uffd_watch(int fd, uintptr_t start, size_t length)
{
	struct uffdio_register request;

	request.range.start = start;
	request.range.len = length;
	request.mode = MODE_WRITE_PROTECT;
	request.ioctls = 0;
	if (call(SYS_ioctl, fd, UFFDIO_REGISTER, (uintptr_t)&request))
		return false;
	omh_spans_add(&omh_uffd_watched, start, start + length);
	return true;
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
	/* Advice that is under way had a watch, so a mapping with none is new. */
	if (omh_spans_overlap(&omh_uffd_barred, mapping->start, mapping->end) &&
	    omh_uffd_can_ask() && !omh_uffd_is_watched(mapping->start, omh_page_size))
		omh_spans_remove(&omh_uffd_barred, mapping->start, mapping->end);
	if (mapping->start < survey->low)
		survey->low = mapping->start;
	survey->high = mapping->end;
	return survey->high < survey->end;
}

/* Watching a part would split the mapping: that breaks mremap, and uses up vm.max_map_count. */
bool omh_uffd_watch_mappings(int fd, uintptr_t *start, size_t *length)
{
	struct survey survey = { fd, *start, *start + *length, *start, *start };

	if (!omh_maps_walk(*start, extend, &survey) || survey.high < survey.end)
		return false;
	*start = survey.low;
	*length = survey.high - survey.low;
	return omh_uffd_watch(fd, *start, *length);
}

static bool watch_if_writable(const struct omh_mapping *mapping, void *fd)
{
	if (mapping->anonymous && mapping->writable)
		omh_uffd_watch(*(int *)fd, mapping->start, mapping->end - mapping->start);
	return true;
}

void omh_uffd_watch_everything(int fd)
{
	omh_maps_walk(0, watch_if_writable, &fd);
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
	struct survey survey = { fd, start, start + length, start, start };

	if (!unwatch_ours(fd, start, survey.end))
		omh_maps_walk(start, unwatch_mapping, &survey);
	omh_spans_remove(&omh_uffd_watched, start, survey.end);
}

/*
 * The kernel counts a release from before its pages go until its event has been read, and while
 * any is counted refuses this ioctl before it looks at the argument, which is never valid.
 */
enum omh_uffd_state omh_uffd_state(int fd)
{
	/* An empty range. A bad pointer would cost a fault in the kernel. */
	static const uint64_t empty[3];
	const long error = call(SYS_ioctl, fd, WRITE_PROTECT, (uintptr_t)empty);

	return error == -EINVAL	  ? OMH_UFFD_QUIET
	       : error == -EAGAIN ? OMH_UFFD_PENDING
				  : OMH_UFFD_GONE;
}

void omh_uffd_pause(void)
{
	static const struct timespec shortest = { 0, 1000 };

	omh_syscall(SYS_nanosleep, (uintptr_t)&shortest, 0, 0, 0, 0, 0);
}
