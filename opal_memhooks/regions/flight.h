/* The releases that have begun and not ended. Lock-free; all but overlaps use general registers
 * only. */
#ifndef OMH_FLIGHT_H
#define OMH_FLIGHT_H

#include "private.h"

/* Above this an address carries a tag, which the kernel ignores. Nothing there is cached. */
#define OMH_ADDRESS_LIMIT ((uintptr_t)1 << 56)

#define OMH_NO_TICKET 0u

/* An ownerless flight is ended by its range, in any thread; the others by omh_hook_release_end. */
omh_ticket omh_flight_begin(uintptr_t start, uintptr_t end, bool ownerless);
void omh_flight_end_ownerless(uintptr_t start, uintptr_t end);
/* Whether there is no flight at all. Where that takes long to tell, it says no. */
bool omh_flight_none(void);
/* May say yes of a range that is only near a very large release. */
bool omh_flight_overlaps(uintptr_t start, uintptr_t end);
void omh_flight_forked(void);

/* The untagged bounds of a release, whose arguments may be nonsense. */
static inline uintptr_t omh_untagged(uintptr_t address)
{
	return address % OMH_ADDRESS_LIMIT;
}

static inline uintptr_t omh_untagged_end(uintptr_t start, size_t length)
{
	start = omh_untagged(start);
	return length < OMH_ADDRESS_LIMIT - start ? start + length : OMH_ADDRESS_LIMIT;
}

#endif
