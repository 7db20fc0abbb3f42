/* Finding a cached region, with no lock. */
#ifndef OMH_LOOKUP_H
#define OMH_LOOKUP_H

#include "cache/cache.h"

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
static inline uint64_t omh_indexes_for(const struct omh_cache *cache, unsigned access)
{
	/* Bit r of an entry is set if the rights r include the entry's own. */
	static const uint16_t including[OMH_RIGHTS] = { 0xffff, 0xaaaa, 0xcccc, 0x8888,
							0xf0f0, 0xa0a0, 0xc0c0, 0x8080,
							0xff00, 0xaa00, 0xcc00, 0x8800,
							0xf000, 0xa000, 0xc000, 0x8000 };

	return atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed) &
	       including[access] * OMH_EACH_LAYER;
}

/* A live region of this index that seems to cover the range, found by one address, or NULL. */
static OMH_INLINE struct omh_ref *omh_guess_at(const struct omh_index *index, uintptr_t address,
					       uintptr_t start, size_t length)
{
	struct omh_ref *const ref = omh_index_guess(index, address);

	return ref && omh_is_live(ref) && omh_covers(ref, index, start, length) ? ref : NULL;
}

static OMH_INLINE struct omh_ref *omh_guess(const struct omh_index *index, uintptr_t start,
					    size_t length)
{
	struct omh_ref *const ref = omh_guess_at(index, start, start, length);

	/* A region's last page is not in its key. */
	return ref || length > omh_page_size
		       ? ref
		       : omh_guess_at(index, start - omh_page_size, start, length);
}

/* Of a cacheable range: whether omh_cache_find is worth calling. */
static OMH_INLINE bool omh_cache_may_have(const struct omh_cache *cache, unsigned access,
					  uintptr_t start, size_t length)
{
	for (uint64_t bits = omh_indexes_for(cache, access); bits; bits &= bits - 1)
		if (omh_guess(&cache->set.indexes[__builtin_ctzll(bits)], start, length))
			return true;
	return false;
}

/* A reference to a region that covers the untagged range, from the first of *indexes that has one,
 * or NULL. It clears the bits that it tried. It can miss by a race unless the caller has the lock.
 */
struct omh_ref *omh_cache_find(struct omh_cache *cache, uint64_t *indexes, uintptr_t start,
			       size_t length);

#endif
