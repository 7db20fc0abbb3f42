/*
 * What each memory system call releases and allocates. Hook context, general registers.
 * Arguments are the host's and may be anything, so nothing here follows a pointer unchecked.
 */
#include "calls.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "private.h"
#include "shared.h"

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

const struct omh_call_guard *_Atomic omh_call_guard;
void (*_Atomic omh_call_spy)(const struct omh_call *call);
OMH_TLS unsigned omh_call_origin;

_Atomic bool omh_call_pins_are_copied;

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
	range->start = start;
	range->length = length;
	range->flags = flags;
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

	if (!(flags & MAP_ANONYMOUS))
		omh_hook_file_mapped();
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

	if (!new_length)
		return 0;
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
	case 10 ... 20: /* DONTFORK, DOFORK, and so on to COLD */
	case 22 ... 23: /* POPULATE_READ, POPULATE_WRITE */
	case 25:	/* COLLAPSE */
	case 103:	/* GUARD_REMOVE */
		return 0;
	case 21: /* PAGEOUT: a page comes back from swap write-protected */
		return omh_call_pins_are_copied ? POSSIBLE : 0;
	case 4:	  /* DONTNEED */
	case 9:	  /* REMOVE */
	case 24:  /* DONTNEED_LOCKED */
	case 102: /* GUARD_INSTALL */
		return CERTAIN;
	default: /* FREE, whose pages stay if written again, and advice that is new to us */
		return POSSIBLE;
	}
}

/* Memory that cannot be read is not served from a cache, whatever the kernel does with its pins. */
static size_t protect_releases(const struct omh_call *call, struct omh_range *ranges)
{
	const uintptr_t *args = call->args;
	const bool has_key = call->number == SYS_pkey_mprotect && (int)args[3] > 0;

	if ((args[2] & PROT_READ && !has_key && !omh_call_pins_are_copied) ||
	    !pages(ranges, args[0], args[1], POSSIBLE))
		return 0;
	/* From the start of a stack's mapping, which could be anywhere below. */
	return args[2] & PROT_GROWSDOWN ? pages(ranges, 0, args[0] + args[1], POSSIBLE) : 1;
}

struct list {
	struct omh_range *ranges;
	size_t count;
};

/* When the list is full, its last range grows to hold the rest. */
static void add(struct list *list, uintptr_t start, size_t length, unsigned flags)
{
	struct omh_range *last = &list->ranges[OMH_CALL_RANGES - 1], more;

	if (list->count < OMH_CALL_RANGES) {
		list->count += pages(&list->ranges[list->count], start, length, flags);
	} else if (pages(&more, start, length, flags)) {
		uintptr_t end = last->start + last->length;

		if (end < start + more.length)
			end = start + more.length;
		if (start > last->start)
			start = last->start;
		pages(last, start, end - start, POSSIBLE);
	}
}

static void add_alias(uintptr_t start, size_t length, void *list)
{
	add(list, start, length, POSSIBLE);
}

static void add_advised(struct list *list, uintptr_t start, size_t length, uintptr_t advice)
{
	struct omh_range own;

	if (!advice_flags(advice) || !pages(&own, start, length, advice_flags(advice)))
		return;
	add(list, start, length, own.flags);
	if ((int)advice == MADV_REMOVE &&
	    !omh_find_aliases(start, start + own.length, add_alias, list))
		add(list, 0, -page_size(), POSSIBLE);
}

static size_t madvise_releases(const uintptr_t *args, struct omh_range *ranges)
{
	struct list list = { ranges, 0 };

	add_advised(&list, args[0], args[1], args[2]);
	return list.count;
}

/* The kernel copies the signal set in before it finds the operation invalid. */
bool omh_call_can_read(const void *word)
{
	return omh_syscall(SYS_rt_sigprocmask, ~0u, (uintptr_t)word, 0, sizeof(uint64_t), 0, 0) ==
	       -EINVAL;
}

/* Only the caller's own memory takes destructive advice, so the pidfd does not matter. */
static size_t process_madvise_releases(const uintptr_t *args, struct omh_range *ranges)
{
	const struct iovec *vector = (const struct iovec *)args[1];
	const size_t length = (unsigned)args[2];
	struct list list = { ranges, 0 };

	if (!advice_flags(args[3]) || length > MAX_IOVECS)
		return 0;
	for (size_t i = 0; i < length; i++) {
		if (!omh_call_can_read(&vector[i].iov_base) ||
		    !omh_call_can_read(&vector[i].iov_len))
			return 0;
		add_advised(&list, (uintptr_t)vector[i].iov_base, vector[i].iov_len, args[3]);
	}
	return list.count;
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
	struct omh_segment segment;

	if (!omh_find_segment(start, &segment))
		return all_above(ranges, start);
	if (!segment.end)
		return 0;
	return pages(ranges, start, segment.end - start,
		     segment.has_holes ? OMH_EVENT_PRECAUTION : 0);
}

size_t omh_call_releases(const struct omh_call *call, struct omh_range ranges[OMH_CALL_RANGES])
{
	void (*spy)(const struct omh_call *) = omh_call_spy;
	const uintptr_t *args = call->args;

	if (spy)
		spy(call);
	switch (call->number) {
	case SYS_munmap:
		return pages(ranges, args[0], args[1], CERTAIN);
	case SYS_madvise:
		return madvise_releases(args, ranges);
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return protect_releases(call, ranges);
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

/* Whether it takes shared pages from every mapping of them. */
static bool removes(const struct omh_call *call)
{
	return (call->number == SYS_madvise && (int)call->args[2] == MADV_REMOVE) ||
	       (call->number == SYS_process_madvise && (int)call->args[3] == MADV_REMOVE);
}

/* For a mapping of those pages that another thread made meanwhile. */
static void release_again(const struct omh_call *call)
{
	struct omh_range ranges[OMH_CALL_RANGES];

	for (size_t i = omh_call_releases(call, ranges); i--;)
		omh_hook_release_end(omh_hook_release_begin_lean(ranges[i].start, ranges[i].length,
								 POSSIBLE | OMH_EVENT_LATE));
}

enum {
	BEGUN = OMH_CALL_GUARD_STATE + 1,
	MOVES_FILE = BEGUN << 1,
};

unsigned omh_call_before(const struct omh_call *call, const struct omh_range *ranges, size_t count)
{
	const struct omh_call_guard *const guard = omh_call_guard;
	unsigned state = BEGUN | (guard ? guard->before(call, ranges, count) : 0);

	/* Afterwards the old address may be another thread's. */
	if (call->number == SYS_mremap && omh_maps_noted_file(call->args[0], call->args[0] + 1))
		state |= MOVES_FILE;
	return state;
}

static void note_mapping(const struct omh_call *call, uintptr_t start, unsigned state)
{
	const uintptr_t *args = call->args;
	size_t size;

	if (call->number == SYS_mmap) {
		const bool is_anonymous = omh_call_maps_anonymous(call);

		omh_maps_note(start, round_up(args[1], page_size()), !is_anonymous);
		if (is_anonymous && args[2] & PROT_READ)
			omh_hook_mapped(start, args[1]);
	} else if (call->number == SYS_mremap) {
		omh_maps_note(start, round_up(args[2], page_size()), state & MOVES_FILE);
	} else if (call->number == SYS_shmat) {
		omh_maps_note(start, read_segment_size(args[0], &size) ? ~start : size, true);
	}
}

void omh_call_after(const struct omh_call *call, long result, unsigned state)
{
	const struct omh_call_guard *const guard = omh_call_guard;

	if (guard)
		guard->after(call, result, state & OMH_CALL_GUARD_STATE);
	if (removes(call))
		release_again(call);
	else if (result > 0)
		note_mapping(call, (uintptr_t)result, state);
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
