/* What a miss registers, and where among the regions that it overlaps. All need the lock. */
#ifndef OMH_MERGE_H
#define OMH_MERGE_H

#include "cache/cache.h"

struct omh_plan {
	uintptr_t base;
	size_t length;
	struct omh_region *overlapped; /* the largest of the same rights that it meets, or NULL */
	bool is_alone;		       /* no region of any rights is in its way, in this epoch */
	uint64_t epoch;
	size_t credit; /* what is left for the new region */
};

/* Whether no region of any rights is in the request's way. */
static OMH_INLINE bool omh_is_alone(const struct omh_cache *cache,
				    const struct omh_request *request)
{
	for (uint64_t bits = atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed);
	     bits; bits &= bits - 1)
		if (omh_index_has_any(&cache->set.indexes[__builtin_ctzll(bits)],
				      omh_untagged(request->base),
				      omh_untagged(request->base) + request->length - 1))
			return false;
	return true;
}

/* Changes nothing else. With may_merge false it is the request alone. */
void omh_plan_miss(const struct omh_cache *cache, const struct omh_request *request, bool may_merge,
		   struct omh_plan *plan);
/* Books the credit, once the region that was planned exists. */
void omh_plan_settle(struct omh_plan plan, const struct omh_request *request,
		     struct omh_region *region);

/* Retires the regions that this one makes useless: those with no more rights on no more pages. */
void omh_supersede(struct omh_cache *cache, const struct omh_region *region);
/* An index in which its key is free, or OMH_NO_INDEX. */
unsigned omh_find_place(struct omh_cache *cache, const struct omh_region *region, bool may_evict);

#endif
