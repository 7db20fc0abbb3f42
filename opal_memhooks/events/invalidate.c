/* The dispatcher's way to the regions. Hook context, and general registers only. */
#include "events/dispatcher.h"
#include "events/mapped.h"
#include "regions/bypassed.h"
#include "regions/flight.h"

_Atomic uint64_t omh_malloc_releases, omh_malloc_released_bytes;

static OMH_INLINE void invalidate(const struct omh_release *release)
{
	if (!(release->flags & OMH_HOOK_STAYS_MAPPED))
		omh_mapped_forget(release->start, release->end);
	if (release->flags & OMH_HOOK_BY_MALLOC && !(release->flags & OMH_EVENT_PRECAUTION)) {
		atomic_fetch_add_explicit(&omh_malloc_releases, 1, memory_order_relaxed);
		atomic_fetch_add_explicit(&omh_malloc_released_bytes, release->end - release->start,
					  memory_order_relaxed);
	}
	if (atomic_load_explicit(&omh_bypassed, memory_order_relaxed) &&
	    !(release->flags & (OMH_HOOK_BYPASS | OMH_EVENT_LATE)))
		omh_bypassed_forget(release->start, release->end);
	omh_mark_everywhere(release);
}

void omh_invalidate(const struct omh_release *release)
{
	invalidate(release);
}

omh_ticket omh_hook_release_begin_lean(uintptr_t start, size_t length, unsigned flags)
{
	const struct omh_release release = { omh_untagged(start), omh_untagged_end(start, length),
					     flags, NULL };
	omh_ticket ticket;

	if (!length)
		return OMH_NO_TICKET;
	ticket = omh_flight_begin(release.start, release.end, false);
	invalidate(&release);
	return ticket;
}

void omh_hook_doubt(void)
{
	omh_hook_release_end(omh_hook_release_begin_lean(
		0, SIZE_MAX, OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION));
}
