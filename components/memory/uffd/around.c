/*
 * A release of watched memory sleeps until our thread has read its event, which is slow, and never
 * ends while a debugger holds that thread. And a watched mapping merges with no unwatched one. So a
 * hook lifts the watch from what it has reported already, and extends it as a mapping grows.
 * Hook context, general registers.
 */
#include "around.h"

#include "watches.h"

#define PATIENCE 2000 /* of the shortest pause: about a tenth of a second */
#define REMAP_DONTUNMAP 4

enum {
	COUNTED = 1u << 0,
	LIFTED = 1u << 1,
};

_Atomic bool omh_uffd_watches_all;

/* Each side sets its own and then reads the other. Neither waits for good: the other may be the
 * thread that a signal has interrupted, and only mremap's result is at stake. */
static _Atomic unsigned calls_inside;
static _Atomic bool bounds_are_held;

static void leave(void)
{
	unsigned count = calls_inside;

	while (count && !atomic_compare_exchange_weak(&calls_inside, &count, count - 1))
		;
}

static void enter(void)
{
	unsigned tries = 0;

	for (calls_inside++; bounds_are_held && tries < PATIENCE; calls_inside++) {
		leave();
		while (bounds_are_held && ++tries < PATIENCE)
			omh_uffd_pause();
	}
}

bool omh_uffd_hold_bounds(void)
{
	unsigned tries = 0;

	for (; atomic_exchange(&bounds_are_held, true); omh_uffd_pause())
		if (++tries == PATIENCE)
			return false;
	for (tries = 0; calls_inside; omh_uffd_pause())
		if (++tries == PATIENCE)
			calls_inside = 0; /* as after a longjmp out of a call */
	return true;
}

void omh_uffd_free_bounds(void)
{
	bounds_are_held = false;
}

void omh_uffd_around_forked(void)
{
	calls_inside = 0;
	bounds_are_held = omh_uffd_watches_all = false;
}

static bool is_watched(uintptr_t start, size_t length)
{
	return omh_spans_overlap(&omh_uffd_watched, start, start + length);
}

static void unwatch(uintptr_t start, size_t length)
{
	const int fd = omh_uffd_descriptor();

	if (fd >= 0)
		omh_uffd_unwatch(fd, start, length);
}

static void watch(uintptr_t start, size_t length)
{
	const int fd = omh_uffd_descriptor();

	if (fd >= 0)
		omh_uffd_watch(fd, start, length);
}

struct growth {
	uintptr_t start, end, new_end;
	bool is_one_mapping, has_room;
};

static bool look_ahead(const struct omh_mapping *mapping, void *arg)
{
	struct growth *const growth = arg;

	if (growth->is_one_mapping) {
		growth->has_room &= mapping->start >= growth->new_end;
		return false;
	}
	growth->is_one_mapping = mapping->start <= growth->start && mapping->end >= growth->end;
	growth->has_room = mapping->end == growth->end;
	return growth->is_one_mapping;
}

/* Such a call sends no event. Lifting the watch takes time in proportion to the pages, so doing it
 * for each would make realloc quadratic. */
static bool cannot_move(uintptr_t start, size_t length, const uintptr_t *args)
{
	struct growth growth;

	growth.start = start;
	growth.end = start + length;
	growth.new_end = start + args[2];
	growth.is_one_mapping = growth.has_room = false;
	return !(args[3] & (MREMAP_FIXED | REMAP_DONTUNMAP)) &&
	       omh_maps_walk(start, look_ahead, &growth) && growth.is_one_mapping &&
	       (growth.has_room || !(args[3] & MREMAP_MAYMOVE));
}

/* The source of an mremap that grows or moves it has to be one mapping. */
static void lift_source(const uintptr_t *args)
{
	const uintptr_t start = args[0];
	const size_t length = omh_page_up(args[1]);
	omh_ticket ticket;

	if (start + length <= start || !is_watched(start, length) ||
	    cannot_move(start, length, args))
		return;
	/* The call may have no bracket here, and nothing may stay cached that is not watched. */
	ticket = omh_hook_release_begin_lean(start, length, OMH_EVENT_PRECAUTION);
	unwatch(start, length);
	omh_hook_release_end(ticket);
}

static unsigned before(const struct omh_call *call, const struct omh_range *ranges, size_t count)
{
	const uintptr_t *args = call->args;
	const bool takes_source = call->number == SYS_mremap &&
				  (args[2] > args[1] || args[3] & (MREMAP_FIXED | REMAP_DONTUNMAP));
	unsigned state = COUNTED;

	if (omh_uffd_number() < 0 || omh_call_protects(call) || !(count || takes_source))
		return 0;
	enter();
	if (takes_source)
		lift_source(args);
	for (const struct omh_range *range = ranges; range < ranges + count; range++) {
		if ((takes_source && range->start == args[0]) ||
		    !is_watched(range->start, range->length))
			continue;
		unwatch(range->start, range->length);
		state |= LIFTED;
	}
	return state;
}

/* Before its first write, after which the kernel may never merge it with its neighbour. */
static void join(uintptr_t start, size_t length, bool is_extension)
{
	if (!omh_uffd_watches_all &&
	    !(is_extension && is_watched(start - omh_page_size, length + 2 * omh_page_size)))
		return;
	/* The watch must not vouch for regions of an earlier mapping whose event is still unread.
	 */
	omh_hook_release_end(omh_hook_release_begin_lean(
		start, length, OMH_EVENT_LATE | OMH_EVENT_PRECAUTION | OMH_HOOK_STAYS_MAPPED));
	watch(start, length);
}

static void join_new(const struct omh_call *call, long result)
{
	const uintptr_t *args = call->args;
	struct omh_range range;

	if (omh_call_protects(call)) {
		if (args[2] & PROT_WRITE && args[1] && !is_watched(args[0], args[1]))
			join(args[0], omh_page_up(args[1]), true);
	} else if (call->number == SYS_mremap) {
		if ((uintptr_t)result == args[0] && is_watched(args[0], 1))
			omh_spans_add(&omh_uffd_watched, args[0], args[0] + args[2]);
		else
			join((uintptr_t)result, omh_page_up(args[2]), false);
	} else if ((call->number == SYS_brk ||
		    (call->number == SYS_mmap && omh_call_maps_anonymous(call))) &&
		   omh_call_allocated(call, result, &range)) {
		omh_spans_remove(&omh_uffd_barred, range.start, range.start + range.length);
		omh_spans_remove(&omh_uffd_watched, range.start, range.start + range.length);
		if (call->number == SYS_brk || args[2] & PROT_WRITE)
			join(range.start, range.length, args[0]);
	}
}

static void after(const struct omh_call *call, long result, unsigned state)
{
	/* Lifting split the mapping, and this makes it one again. */
	if (state & LIFTED && call->number == SYS_madvise)
		watch(call->args[0], omh_page_up(call->args[1]));
	else if (result >= 0 && omh_uffd_number() >= 0)
		join_new(call, result);
	if (state & COUNTED)
		leave();
}

const struct omh_call_guard omh_uffd_around_calls = { before, after };
