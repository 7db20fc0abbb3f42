/* What a release does to regions. Hook context: lock-free, and it only marks. */
#ifndef OMH_MARK_H
#define OMH_MARK_H

#include "regions/set.h"

struct omh_release {
	uintptr_t start, end;
	unsigned flags;
	/* Optional: told of each live region before its owner can free it. */
	void (*tell)(const struct omh_region *region, unsigned flags);
};

/* For a release in this process, which a simulated set does not feel. */
void omh_mark_everywhere(const struct omh_release *release);
void omh_mark_range(struct omh_region_set *set, const struct omh_release *release);
/* Invalidates one region, wherever it lies, and leaves it for its set to collect. */
void omh_mark(struct omh_region *region, const struct omh_release *release);

/* Tells whoever asked to hear of work in this set, once until the next omh_cache_progress. */
void omh_set_wake_now(struct omh_region_set *set);
static inline void omh_set_wake(struct omh_region_set *set)
{
	if (unlikely(atomic_load_explicit(&set->wakes, memory_order_relaxed)) &&
	    !atomic_load(&set->woken))
		omh_set_wake_now(set);
}

/* What the library's thread sleeps on. Non-zero when some set has woken it. */
extern _Atomic uint32_t omh_background_bell;

#endif
