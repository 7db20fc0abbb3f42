/* The search of every index whose rights will do. Any thread; takes no lock. */
#include "cache/lookup.h"

static inline struct omh_ref *hold_covering(const struct omh_cache *cache, struct omh_ref *ref,
					    const struct omh_index *index, uintptr_t start,
					    size_t length)
{
	if (!omh_hold(ref, omh_is_fenced(cache)))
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

		if ((ref = omh_guess(index, start, length)))
			ref = hold_covering(cache, ref, index, start, length);
	}
	return ref;
}
