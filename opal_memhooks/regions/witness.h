/*
 * Any process can take shared pages, with no call in this one. A witness is a second mapping of a
 * region's pages that nothing touches. Whoever takes a page clears it there too, and there it stays
 * clear. Hook context and general registers only, but for open.
 */
#ifndef OMH_WITNESS_H
#define OMH_WITNESS_H

#include "regions/region.h"

/* Of a pending region, before its pages are pinned: one that goes in between then shows too. */
bool omh_witness_open(const struct omh_region *region);
void omh_witness_close(const struct omh_region *region);
/* Of a region that is held: false if these bytes of it are known to have lost a page. Where hooks
 * can be bypassed, it must also look whether the address has been mapped to something else. */
bool omh_witness_is_whole(const struct omh_region *region, uintptr_t start, size_t length,
			  bool may_be_remapped);

static inline bool omh_has_witness(const struct omh_region *region)
{
	const _Atomic uintptr_t *const all = atomic_load(&omh_slab_of(region)->witnesses);

	return __builtin_expect(!!all, 0) && atomic_load(&all[region->slot]);
}

/* As soon as the region is invalid, since a mapping keeps its file open, and so its locks held. */
static inline void omh_witness_drop(const struct omh_region *region)
{
	if (omh_has_witness(region))
		omh_witness_close(region);
}

#endif
