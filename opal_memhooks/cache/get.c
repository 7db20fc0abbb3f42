/* get and put, as far as they go without the cache's lock. */
#include <errno.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "cache/lookup.h"
#include "cache/miss.h"
#include "cache/reclaim.h"
#include "events/framework.h"

#define SLOW __attribute__((noinline))
#define HOT __attribute__((aligned(OMH_CACHE_LINE)))

static const struct omh_get_attr plain = { .size = sizeof(plain) };

static inline bool is_fast(const struct omh_cache *cache, unsigned access)
{
	return cache && access < atomic_load_explicit(&cache->fast_rights, memory_order_relaxed);
}

/* attr is NULL for a lookup. */
static SLOW int get_slowly(struct omh_cache *cache, const void *addr, size_t length,
			   unsigned access, struct omh_ref **ref, const struct omh_get_attr *attr)
{
	const struct omh_request request = {
		.function = attr ? "omh_cache_get" : "omh_cache_lookup",
		.start = omh_page_down((uintptr_t)addr),
		.end = omh_page_up((uintptr_t)addr + length),
		.access = access,
		.uncached = attr && attr->flags & OMH_GET_UNCACHED,
		.argument = attr ? attr->argument : NULL,
	};
	struct omh_region *region = NULL;
	bool registered = false;
	int error;

	if (!is_fast(cache, 0) && (error = omh_cache_check(request.function, cache)))
		return error;
	if ((error = omh_check_range(request.function, addr, length)))
		return error;
	if (!ref)
		return omh_error_null(request.function, "ref");
	if (access >= OMH_RIGHTS)
		return omh_set_error(-EINVAL, "%s: unknown access rights %#x", request.function,
				     access & ~(OMH_RIGHTS - 1));

	if (!is_fast(cache, 0))
		omh_components_settle_range(request.start, request.end - request.start);
	if (!request.uncached)
		region = omh_cache_find(cache, &request);
	if (!region && !attr) {
		pthread_mutex_lock(&cache->set.lock);
		region = omh_cache_find(cache, &request);
		pthread_mutex_unlock(&cache->set.lock);
		if (!region)
			return omh_set_error(-ENOENT, "omh_cache_lookup: the range is not cached");
	}
	if (!region && (error = omh_cache_miss(cache, &request, &region, &registered)))
		return error;
	if (!registered)
		omh_count_hit(&cache->set);
	if (cache->traced)
		omh_trace(registered ? OMH_TRACE_MISS : OMH_TRACE_HIT, (uintptr_t)addr, length,
			  access);
	*ref = region->ref;
	return 0;
}

static void undo(struct omh_ref *found)
{
	if (omh_fast_ref() == found)
		omh_store_fast_ref(NULL);
	else
		omh_add_to_count(found, -1);
	if (!omh_has_joined(found))
		omh_hold_undone(omh_region_of(found));
}

static SLOW int undo_and_get(struct omh_cache *cache, const void *addr, size_t length,
			     unsigned access, struct omh_ref **ref, struct omh_ref *found)
{
	undo(found);
	return get_slowly(cache, addr, length, access, ref, &plain);
}

/* For a plain get every way out is a tail call, so that a hit need not save registers. */
static INLINE int get(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		      struct omh_ref **ref, const struct omh_get_attr *attr)
{
	const struct omh_index *index;
	struct omh_ref *found;

	if (unlikely(!is_fast(cache, access)) || unlikely(!ref) ||
	    unlikely(!omh_is_cacheable((uintptr_t)addr, length)))
		return get_slowly(cache, addr, length, access, ref, attr);
	index = &cache->set.indexes[access];
	found = omh_index_guess(index, (uintptr_t)addr);
	if (unlikely(!found) || unlikely(!omh_has_joined(found)))
		return get_slowly(cache, addr, length, access, ref, attr);
	if (likely(!omh_fast_ref()))
		omh_store_fast_ref(found);
	else if (likely(found->id < omh_this_thread.capacity))
		omh_add_to_count(found, 1);
	else
		return get_slowly(cache, addr, length, access, ref, attr);
	if (likely(omh_has_joined(found)) && omh_covers(found, index, (uintptr_t)addr, length)) {
		omh_count_own_hit(&cache->set);
		*ref = found;
		return 0;
	}
	if (attr == &plain)
		return undo_and_get(cache, addr, length, access, ref, found);
	undo(found);
	return get_slowly(cache, addr, length, access, ref, attr);
}

HOT int omh_cache_get(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		      struct omh_ref **ref)
{
	return get(cache, addr, length, access, ref, &plain);
}

int omh_cache_lookup(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		     struct omh_ref **ref)
{
	return get(cache, addr, length, access, ref, NULL);
}

int omh_cache_get_with(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		       const struct omh_get_attr *attr, struct omh_ref **ref)
{
	struct omh_get_attr ours;
	const int error = OMH_STRUCT_READ(&ours, attr, omh_get_attr, argument);

	if (error)
		return error;
	if (ours.flags & ~(uint64_t)OMH_GET_UNCACHED)
		return omh_set_error(-EINVAL, "omh_cache_get_with: unknown flags %#llx",
				     (unsigned long long)ours.flags);
	if (ours.flags & OMH_GET_UNCACHED)
		return get_slowly(cache, addr, length, access, ref, &ours);
	return get(cache, addr, length, access, ref, &ours);
}

static SLOW void after_put(struct omh_cache *cache, const struct omh_ref *ref)
{
	if (!cache || omh_is_live(ref))
		return;
	if (omh_in_callback())
		omh_hold_undone(omh_region_of(ref)); /* no dereg from a hook */
	else
		omh_cache_reclaim(cache, omh_region_of(ref));
}

static SLOW void put_slowly(const struct omh_ref *ref)
{
	struct omh_region *region = omh_region_of(ref);
	struct omh_region_set *set = atomic_load_explicit(&region->set, memory_order_relaxed);

	if (set && !omh_is_inherited(region) && !omh_drop(region))
		after_put((struct omh_cache *)set, ref);
}

HOT void omh_cache_put(struct omh_cache *cache, struct omh_ref *ref)
{
	if (unlikely(!ref))
		return;
	if (likely(omh_fast_ref() == ref)) {
		omh_store_fast_ref(NULL);
	} else if (likely(is_fast(cache, 0) && omh_has_joined(ref) &&
			  ref->id < omh_this_thread.capacity)) {
		omh_add_to_count(ref, -1);
	} else {
		put_slowly(ref);
		return;
	}
	if (unlikely(!omh_has_joined(ref)))
		after_put(cache, ref);
}

void *omh_ref_key(const struct omh_ref *ref)
{
	return ref ? ref->key : NULL;
}

void *omh_ref_base(const struct omh_ref *ref)
{
	return ref ? (void *)omh_region_start(omh_region_of(ref)) : NULL;
}

size_t omh_ref_length(const struct omh_ref *ref)
{
	return ref ? omh_region_length(omh_region_of(ref)) : 0;
}
