/* Finding a cached region, with no lock. */
#ifndef OMH_LOOKUP_H
#define OMH_LOOKUP_H

#include "cache/cache.h"
#include "regions/flight.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define INLINE inline __attribute__((always_inline))

/* False for a length of 0 or one that wraps. */
static INLINE bool omh_is_cacheable(uintptr_t start, size_t length)
{
	return (start | (length - 1)) < OMH_ADDRESS_LIMIT;
}

/* Of a cacheable range. Certain only while a reference is held. */
static INLINE bool omh_covers(const struct omh_ref *ref, const struct omh_index *index,
			      uintptr_t start, size_t length)
{
	/* With another index's tag, this is far out of range. */
	const uint64_t offset = (start >> OMH_GRANULE_BITS) + index->tag -
				atomic_load_explicit(&ref->first, memory_order_relaxed);
	const uint64_t granules = atomic_load_explicit(&ref->granules, memory_order_relaxed);

	return likely(offset < granules) &&
	       likely(start % ((uintptr_t)1 << OMH_GRANULE_BITS) + length <=
		      (granules - offset) << OMH_GRANULE_BITS);
}

/* A reference, or NULL. Takes no lock; it can miss by a race unless the caller holds it. */
struct omh_region *omh_cache_find(struct omh_cache *cache, const struct omh_request *request);

#endif
