/*
 * Takes each event to the trace, the region sets and the subscribers. Hook context. It may use
 * vector registers; invalidate.c is the way in for a caller that has not saved them.
 */
#include "events/dispatcher.h"

#include <errno.h>

#include "base/os.h"
#include "regions/flight.h"
#include "regions/mark.h"
#include "trace/trace.h"

/* A callback's own releases are delivered, but one that always releases must come to an end. */
#define DEPTH_MAX 3

struct omh_channel omh_releases, omh_allocations;

_Atomic(const struct omh_memory_component *) omh_probed;
static struct {
	_Atomic uintptr_t start, end;
	_Atomic bool seen;
} probe;

_Atomic unsigned omh_hook_audience;

static void notify(struct omh_channel *channel, uintptr_t start, size_t length, unsigned flags,
		   unsigned depth_max)
{
	const unsigned generation = omh_generation;
	uint64_t bits = atomic_load(&channel->active);
	const unsigned depth = omh_os_word(OMH_WORD_CALLBACK_DEPTH);
	int saved_errno, cancel_state;

	if (!bits || depth >= depth_max)
		return;
	saved_errno = errno;
	/* munmap is no cancellation point, and a callback's write must not make it one. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	omh_os_set_word(OMH_WORD_CALLBACK_DEPTH, depth + 1);
	for (; bits; bits &= bits - 1) {
		struct omh_subscriber *subscriber = &channel->subscribers[__builtin_ctzll(bits)];

		/* Pairs with unsubscribe, which clears active and then reads running. */
		atomic_fetch_add(&subscriber->running, 1);
		if (atomic_load(&channel->active) & bits & -bits)
			subscriber->fn((void *)start, length, flags, subscriber->arg);
		if (generation != omh_generation)
			break; /* it forked, and the child counts from zero */
		atomic_fetch_sub(&subscriber->running, 1);
	}
	omh_os_set_word(OMH_WORD_CALLBACK_DEPTH, depth);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void omh_trace_invalidation(const struct omh_region *region, unsigned flags)
{
	omh_trace(OMH_TRACE_INVALIDATE, omh_region_start(region), omh_region_length(region), flags);
}

static void dispatch(const struct omh_memory_component *from, uintptr_t start, size_t length,
		     unsigned flags, bool invalidate)
{
	const struct omh_release release = { omh_untagged(start), omh_untagged_end(start, length),
					     flags, omh_trace_invalidation };

	if (from && from == atomic_load(&omh_probed) && release.start < atomic_load(&probe.end) &&
	    release.end > atomic_load(&probe.start))
		atomic_store(&probe.seen, true);
	flags &= ~OMH_HOOK_FLAGS;
	omh_trace(OMH_TRACE_RELEASE, start, length,
		  release.flags & OMH_HOOK_STILL_CACHES ? flags & ~(unsigned)OMH_EVENT_SUPPORT_LOST
							: flags);
	if (invalidate)
		omh_invalidate(&release);
	notify(&omh_releases, start, length, flags, flags & OMH_EVENT_MALLOC ? 1 : DEPTH_MAX);
}

static omh_ticket begin(const struct omh_memory_component *from, uintptr_t start, size_t length,
			unsigned flags, bool ownerless)
{
	omh_ticket ticket;

	if (!length)
		return OMH_NO_TICKET;
	ticket = omh_flight_begin(omh_untagged(start), omh_untagged_end(start, length), ownerless);
	dispatch(from, start, length, flags, true);
	return ticket;
}

omh_ticket omh_hook_release_begin(const struct omh_memory_component *from, uintptr_t start,
				  size_t length, unsigned flags)
{
	return begin(from, start, length, flags, false);
}

void omh_hook_tell(const struct omh_memory_component *from, uintptr_t start, size_t length,
		   unsigned flags)
{
	if (length)
		dispatch(from, start, length, flags, false);
}

void omh_hook_release(const struct omh_memory_component *from, uintptr_t start, size_t length,
		      unsigned flags)
{
	if (flags & OMH_EVENT_MALLOC)
		omh_hook_tell(from, start, length, flags);
	else
		omh_hook_release_end(begin(from, start, length, flags, false));
}

void omh_hook_alloc(uintptr_t start, size_t length, unsigned flags)
{
	if (!length)
		return;
	omh_trace(OMH_TRACE_ALLOC, start, length, flags);
	notify(&omh_allocations, start, length, flags, 1);
}

void omh_release_begin(void *addr, size_t length)
{
	begin(NULL, (uintptr_t)addr, length, OMH_EVENT_IN_ALLOCATOR, true);
}

void omh_release_end(void *addr, size_t length)
{
	if (length)
		omh_flight_end_ownerless(omh_untagged((uintptr_t)addr),
					 omh_untagged_end((uintptr_t)addr, length));
}

void omh_release_report(void *addr, size_t length)
{
	omh_hook_release(NULL, (uintptr_t)addr, length, OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_LATE);
}

void omh_probe_arm(uintptr_t start, size_t length)
{
	atomic_store(&probe.end, 0);
	atomic_store(&probe.seen, false);
	atomic_store(&probe.start, omh_untagged(start));
	atomic_store(&probe.end, omh_untagged_end(start, length));
}

bool omh_probe_seen(void)
{
	return atomic_load(&probe.seen);
}
