/* The search of every index whose rights will do. Any thread; takes no lock. */
#include "cache/lookup.h"

uint64_t omh_indexes_for(const struct omh_cache *cache, unsigned access)
{
	/* For each right, the indexes that have it. */
	static const uint64_t having[] = { 0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc,
					   0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00 };
	uint64_t indexes = atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed);

	for (; access; access &= access - 1)
		indexes &= having[__builtin_ctz(access)];
	return indexes;
}

static inline struct omh_ref *hold_if_covering(const struct omh_cache *cache, struct omh_ref *ref,
					       const struct omh_index *index, uintptr_t start,
					       size_t length)
{
	if (!ref || !omh_is_live(ref) || !omh_covers(ref, index, start, length) ||
	    !omh_hold(ref, omh_is_fenced(cache)))
		return NULL;
	/* It may have been recycled for another range before it was held. */
	if (omh_covers(ref, index, start, length))
		return ref;
	if (!omh_drop(ref))
		omh_hold_undone(ref);
	return NULL;
}

struct omh_ref *omh_cache_find(struct omh_cache *cache, uint64_t *indexes, uintptr_t start,
			       size_t length)
{
	struct omh_ref *ref = NULL;

	if (!omh_is_cacheable(start, length))
		return NULL;
	for (; *indexes && !ref; *indexes &= *indexes - 1) {
		const struct omh_index *const index =
			&cache->set.indexes[__builtin_ctzll(*indexes)];

		ref = hold_if_covering(cache, omh_index_guess(index, start), index, start, length);
		/* A region's last page is not in its key. */
		if (!ref && length <= omh_page_size)
			ref = hold_if_covering(cache, omh_index_guess(index, start - omh_page_size),
					       index, start, length);
	}
	return ref;
}
