/* Finding a cached region, with no lock. */
#ifndef OMH_LOOKUP_H
#define OMH_LOOKUP_H

#include "cache/cache.h"

#define OMH_INLINE inline __attribute__((always_inline))

/* False for a length of 0 or one that wraps. */
static OMH_INLINE bool omh_is_cacheable(uintptr_t start, size_t length)
{
	return (start | (length - 1)) < OMH_ADDRESS_LIMIT;
}

/* Of a cacheable range. Certain only while a reference is held. */
static OMH_INLINE bool omh_covers(const struct omh_ref *ref, const struct omh_index *index,
				  uintptr_t start, size_t length)
{
	/* With another index's tag, both offsets are far out of range. */
	const uint64_t bias = index->tag - atomic_load_explicit(&ref->first, memory_order_relaxed);
	const uint64_t granules = atomic_load_explicit(&ref->granules, memory_order_relaxed);

	return likely((start >> OMH_GRANULE_BITS) + bias < granules) &&
	       likely(((start + (length - 1)) >> OMH_GRANULE_BITS) + bias < granules);
}

/* The indexes in use whose rights include these, as bits. */
uint64_t omh_indexes_for(const struct omh_cache *cache, unsigned access);
/* A reference to a region that covers the untagged range, from the first of *indexes that has one,
 * or NULL. It clears the bits that it tried. It can miss by a race unless the caller has the lock.
 */
struct omh_ref *omh_cache_find(struct omh_cache *cache, uint64_t *indexes, uintptr_t start,
			       size_t length);

#endif
