/* What a release does to regions. Hook context: lock-free, and it only marks. */
#ifndef OMH_MARK_H
#define OMH_MARK_H

#include "regions/set.h"

struct omh_release {
	uintptr_t start, end;
	unsigned flags;
	/* Optional: told of each live region before its owner can free it. */
	void (*witness)(const struct omh_region *region, unsigned flags);
};

void omh_invalidate_in(struct omh_region_set *set, const struct omh_release *release);

#endif
