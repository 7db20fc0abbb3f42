/* The dispatcher's way to the regions. Hook context, and general registers only. */
#include "events/dispatcher.h"
#include "events/mapped.h"
#include "regions/flight.h"

void omh_invalidate(const struct omh_release *release)
{
	if (!(release->flags & OMH_HOOK_STAYS_MAPPED))
		omh_mapped_forget(release->start, release->end);
	/* Pairs with claim() in set.c. */
	for (unsigned id = atomic_load(&omh_sets_used); id--;)
		omh_invalidate_in(atomic_load(&omh_sets[id]), release);
}

omh_ticket omh_hook_release_begin_lean(uintptr_t start, size_t length, unsigned flags)
{
	const struct omh_release release = { omh_untagged(start), omh_untagged_end(start, length),
					     flags, NULL };
	omh_ticket ticket;

	if (!length)
		return OMH_NO_TICKET;
	ticket = omh_flight_begin(release.start, release.end, false);
	omh_invalidate(&release);
	return ticket;
}

void omh_hook_doubt(void)
{
	omh_hook_release_end(omh_hook_release_begin_lean(
		0, SIZE_MAX, OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION));
}
