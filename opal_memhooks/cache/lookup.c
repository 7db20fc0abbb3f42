/* The search of every index whose rights will do. Any thread; takes no lock. */
#include "cache/lookup.h"

static inline struct omh_region *find_in(const struct omh_index *index, uintptr_t page,
					 const struct omh_request *request)
{
	const size_t length = request->end - request->start;
	const struct omh_ref *ref = omh_index_guess(index, page);
	struct omh_region *region;

	if (!ref || !omh_is_cacheable(request->start, length) ||
	    !omh_covers(ref, index, request->start, length))
		return NULL;
	region = omh_region_of(ref);
	if (!omh_hold(region))
		return NULL;
	if (omh_covers(ref, index, request->start, length))
		return region;
	if (!omh_drop(region))
		omh_hold_undone(region);
	return NULL;
}

struct omh_region *omh_cache_find(struct omh_cache *cache, const struct omh_request *request)
{
	for (uint64_t bits = atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed);
	     bits; bits &= bits - 1) {
		const unsigned rights = (unsigned)__builtin_ctzll(bits);
		const struct omh_index *index = &cache->set.indexes[rights];
		struct omh_region *region;

		if (request->access & ~rights)
			continue;
		region = find_in(index, request->start, request);
		/* A region's last page is not in its key. */
		if (!region && request->end - request->start == omh_page_size)
			region = find_in(index, request->start - omh_page_size, request);
		if (region)
			return region;
	}
	return NULL;
}
