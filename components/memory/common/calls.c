/* Arguments are the host's and may be anything, so nothing here follows a pointer unchecked. */
#include "calls.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "component.h"
#include "segment.h"

/* The kernel's values, which the headers of an older libc lack. */
#define FIXED_NOREPLACE 0x100000
#define REMAP_DONTUNMAP 4
#define HUGETLBFS_TYPE 0x958458f6
#define HUGE_SIZE_SHIFT 26
#define MAX_IOVECS 1024

#ifdef __x86_64__
#define SMALLEST_HUGE_PAGE ((size_t)2 << 20)
#define LARGEST_HUGE_PAGE ((size_t)1 << 30)
#else
#define SMALLEST_HUGE_PAGE ((size_t)64 << 10)
#define LARGEST_HUGE_PAGE ((size_t)16 << 30)
#endif

/* For the calls that allocators make. None of them attaches segments or remaps files. */
#define CERTAIN OMH_EVENT_IN_ALLOCATOR
#define POSSIBLE (OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION)

void (*_Atomic omh_call_lift)(uintptr_t start, size_t length);

static OMH_TLS uintptr_t old_break;

static size_t page_size(void)
{
#ifdef __x86_64__
	return 4096;
#else
	return (size_t)getpagesize();
#endif
}

static uintptr_t round_up(uintptr_t value, size_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/* How many ranges it stored: none where the kernel will refuse the call, or do nothing. */
static size_t pages(struct omh_range *range, uintptr_t start, size_t length, unsigned flags)
{
	length = round_up(length, page_size());
	if (start & (page_size() - 1) || start + length <= start)
		return 0;
	*range = (struct omh_range){ start, length, flags };
	return 1;
}

static size_t all_above(struct omh_range *range, uintptr_t start)
{
	return pages(range, start, -page_size() - start, OMH_EVENT_PRECAUTION);
}

/* Asks by a resize that changes nothing, which is refused in the middle of a huge page. */
static size_t page_size_at(uintptr_t start)
{
	size_t page = page_size(), size = page;

	if (start & (SMALLEST_HUGE_PAGE - 1))
		return page;
	while (size < LARGEST_HUGE_PAGE && !(start & size) &&
	       omh_syscall(SYS_mremap, start + size, page, page, 0, 0, 0) == -EINVAL)
		size *= 2;
	return size;
}

/* For a new mapping whose page size cannot be known: what huge pages would add to it. */
static size_t huge_tail(struct omh_range *range, const struct omh_range *mapping)
{
	size_t size = mapping->start & -mapping->start;

	if (size < SMALLEST_HUGE_PAGE)
		return 0;
	if (size > LARGEST_HUGE_PAGE)
		size = LARGEST_HUGE_PAGE;
	return pages(range, mapping->start + mapping->length,
		     round_up(mapping->length, size) - mapping->length,
		     mapping->flags | OMH_EVENT_PRECAUTION);
}

static size_t mmap_releases(const uintptr_t *args, struct omh_range *ranges)
{
	uintptr_t start = args[0], flags = args[3];
	unsigned huge_shift = flags >> HUGE_SIZE_SHIFT & 63;
	size_t size = page_size();
	struct statfs system;

	if ((flags & (MAP_FIXED | FIXED_NOREPLACE)) != MAP_FIXED)
		return 0;
	if (!(flags & MAP_ANONYMOUS)) {
		if (!(start & (SMALLEST_HUGE_PAGE - 1)) &&
		    !omh_syscall(SYS_fstatfs, args[4], (uintptr_t)&system, 0, 0, 0, 0) &&
		    system.f_type == HUGETLBFS_TYPE)
			size = (size_t)system.f_bsize;
	} else if (flags & MAP_HUGETLB) {
		if (!huge_shift)
			return pages(ranges, start, args[1], CERTAIN)
				       ? 1 + huge_tail(ranges + 1, ranges)
				       : 0;
		size = (size_t)1 << huge_shift;
	}
	return pages(ranges, start, round_up(args[1], size), CERTAIN);
}

static size_t mremap_releases(const uintptr_t *args, struct omh_range *ranges)
{
	uintptr_t start = args[0], flags = args[3];
	size_t size = page_size_at(start), count;
	size_t old_length = round_up(args[1], size), new_length = round_up(args[2], size);
	void (*lift)(uintptr_t, size_t) = omh_call_lift;

	if (!new_length)
		return 0;
	if (lift && (new_length > old_length || flags & (MREMAP_FIXED | REMAP_DONTUNMAP)))
		lift(start, old_length);
	if (flags & (MREMAP_FIXED | REMAP_DONTUNMAP)) {
		count = pages(ranges, start, old_length, CERTAIN);
		if (flags & MREMAP_FIXED)
			count += pages(ranges + count, args[4], new_length, CERTAIN);
		return count;
	}
	if (new_length < old_length)
		return pages(ranges, start + new_length, old_length - new_length, CERTAIN);
	if (new_length > old_length && flags & MREMAP_MAYMOVE)
		return pages(ranges, start, old_length, POSSIBLE);
	return 0;
}

static size_t brk_releases(uintptr_t new_break, struct omh_range *ranges)
{
	old_break = (uintptr_t)omh_syscall(SYS_brk, 0, 0, 0, 0, 0, 0);
	if (!new_break || new_break >= old_break)
		return 0;
	new_break = round_up(new_break, page_size());
	return pages(ranges, new_break, round_up(old_break, page_size()) - new_break, CERTAIN);
}

/* The flags of the release, or 0 for advice that leaves pinned pages where they are. */
static unsigned advice_flags(uintptr_t advice)
{
	switch ((unsigned)advice) {
	case 0 ... 3:	/* NORMAL, RANDOM, SEQUENTIAL, WILLNEED */
	case 10 ... 23: /* DONTFORK, DOFORK, and so on to POPULATE_WRITE */
	case 25:	/* COLLAPSE */
	case 103:	/* GUARD_REMOVE */
		return 0;
	case 4:	  /* DONTNEED */
	case 9:	  /* REMOVE */
	case 24:  /* DONTNEED_LOCKED */
	case 102: /* GUARD_INSTALL */
		return CERTAIN;
	default: /* FREE, whose pages stay if written again, and advice that is new to us */
		return POSSIBLE;
	}
}

/* The kernel copies the signal set in before it finds the operation invalid. */
static bool is_readable(uintptr_t word)
{
	return omh_syscall(SYS_rt_sigprocmask, ~0u, word, 0, sizeof(word), 0, 0) == -EINVAL;
}

/* Only the caller's own memory takes destructive advice, so the pidfd does not matter. */
static size_t process_madvise_releases(const uintptr_t *args, struct omh_range *ranges)
{
	const struct iovec *vector = (const struct iovec *)args[1];
	struct omh_range *last = &ranges[OMH_CALL_RANGES - 1], more;
	size_t length = (unsigned)args[2], count = 0;
	unsigned flags = advice_flags(args[3]);

	if (!flags || length > MAX_IOVECS)
		return 0;
	for (size_t i = 0; i < length; i++) {
		if (!is_readable((uintptr_t)&vector[i].iov_base) ||
		    !is_readable((uintptr_t)&vector[i].iov_len))
			return 0;
		if (!pages(&more, (uintptr_t)vector[i].iov_base, vector[i].iov_len, flags))
			continue;
		if (count < OMH_CALL_RANGES) {
			ranges[count++] = more;
			continue;
		}
		/* The last range grows to hold the rest. */
		uintptr_t start = more.start < last->start ? more.start : last->start;
		uintptr_t end = last->start + last->length;

		if (end < more.start + more.length)
			end = more.start + more.length;
		pages(last, start, end - start, POSSIBLE);
	}
	return count;
}

/* 0 with the size, or a negative errno. */
static long read_segment_size(uintptr_t id, size_t *size)
{
	struct shmid_ds status;
	long result = omh_syscall(SYS_shmctl, id, IPC_STAT, (uintptr_t)&status, 0, 0, 0);

	*size = result ? 0 : status.shm_segsz;
	return result;
}

static size_t shmat_releases(const uintptr_t *args, struct omh_range *ranges)
{
	uintptr_t start = args[2] & SHM_RND ? args[1] & -page_size() : args[1];
	size_t size;
	long result;

	if (!(args[2] & SHM_REMAP) || !start)
		return 0;
	result = read_segment_size(args[0], &size);
	if (result)
		return result == -EINVAL ? 0 : all_above(ranges, start);
	return pages(ranges, start, size, 0) ? 1 + huge_tail(ranges + 1, ranges) : 0;
}

static size_t shmdt_releases(uintptr_t start, struct omh_range *ranges)
{
	struct omh_segment segment = { .base = start };

	if (!omh_segment_read(&segment))
		return all_above(ranges, start);
	if (!segment.end)
		return 0;
	return pages(ranges, start, segment.end - start,
		     segment.has_holes ? OMH_EVENT_PRECAUTION : 0);
}

size_t omh_call_releases(const struct omh_call *call, struct omh_range ranges[OMH_CALL_RANGES])
{
	const uintptr_t *args = call->args;
	unsigned flags;

	switch (call->number) {
	case SYS_munmap:
		return pages(ranges, args[0], args[1], CERTAIN);
	case SYS_madvise:
		flags = advice_flags(args[2]);
		return flags ? pages(ranges, args[0], args[1], flags) : 0;
	case SYS_mmap:
		return mmap_releases(args, ranges);
	case SYS_mremap:
		return mremap_releases(args, ranges);
	case SYS_brk:
		return brk_releases(args[0], ranges);
	case SYS_process_madvise:
		return process_madvise_releases(args, ranges);
	case SYS_shmat:
		return shmat_releases(args, ranges);
	case SYS_shmdt:
		return shmdt_releases(args[0], ranges);
	case SYS_remap_file_pages:
		return pages(ranges, args[0] & -page_size(), args[1] & -page_size(), 0);
	default:
		return 0;
	}
}

bool omh_call_allocated(const struct omh_call *call, long result, struct omh_range *range)
{
	const uintptr_t *args = call->args;
	uintptr_t start = (uintptr_t)result;
	size_t size;

	if (result < 0)
		return false;
	switch (call->number) {
	case SYS_mmap:
		return pages(range, start, args[1], OMH_EVENT_IN_ALLOCATOR);
	case SYS_mremap:
		/* In place, only what it grew by is new. */
		size = start == args[0] ? round_up(args[1], page_size()) : 0;
		return args[2] > size &&
		       pages(range, start + size, args[2] - size, OMH_EVENT_IN_ALLOCATOR);
	case SYS_brk:
		size = round_up(old_break, page_size());
		return old_break && start == args[0] && start > size &&
		       pages(range, size, start - size, OMH_EVENT_IN_ALLOCATOR);
	case SYS_shmat:
		return !read_segment_size(args[0], &size) && pages(range, start, size, 0);
	default:
		return false;
	}
}
