/* get and put, as far as they go without the cache's lock. */
#include <errno.h>

#include "cache.h"
#include "dispatcher.h"
#include "error.h"
#include "framework.h"
#include "os.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define SLOW __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define HOT __attribute__((aligned(OMH_CACHE_LINE)))

static const struct omh_get_attr plain = { .size = sizeof(plain) };

static inline bool is_fast(const struct omh_cache *cache, unsigned access)
{
	return cache && access < atomic_load_explicit(&cache->fast_rights, memory_order_relaxed);
}

/* Certain only while a reference is held. False for a length of 0 or one that wraps. */
static INLINE bool covers(const struct omh_region *region, const struct omh_index *index,
			  uintptr_t start, size_t length)
{
	const uintptr_t end = omh_region_end(region);

	return likely(atomic_load_explicit(&region->index, memory_order_relaxed) == index) &&
	       likely(start >= omh_region_start(region)) && likely(start < end) &&
	       likely(length - 1 < end - start);
}

static inline struct omh_region *find_in(const struct omh_index *index, uintptr_t page,
					 const struct omh_request *request)
{
	const size_t length = request->end - request->start;
	struct omh_region *region = omh_index_guess(index, page);

	if (!region || !covers(region, index, request->start, length) || !omh_hold(region))
		return NULL;
	if (covers(region, index, request->start, length))
		return region;
	if (!omh_drop(region))
		omh_hold_undone(region);
	return NULL;
}

struct omh_region *omh_cache_find(struct omh_cache *cache, const struct omh_request *request)
{
	for (uint64_t bits =
		     atomic_load_explicit(&cache->tracker.layers_used, memory_order_relaxed);
	     bits; bits &= bits - 1) {
		const unsigned rights = (unsigned)__builtin_ctzll(bits);
		const struct omh_index *index = &cache->tracker.layers[rights];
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

/* attr is NULL for a lookup. */
static SLOW int get_slowly(struct omh_cache *cache, const void *addr, size_t length,
			   unsigned access, struct omh_ref **ref, const struct omh_get_attr *attr)
{
	const struct omh_request request = {
		.function = attr ? "omh_cache_get" : "omh_cache_lookup",
		.start = (uintptr_t)addr & -omh_page_size,
		.end = ((uintptr_t)addr + length + omh_page_size - 1) & -omh_page_size,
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
		omh_components_settle();
	if (!request.uncached)
		region = omh_cache_find(cache, &request);
	if (!region && !attr) {
		pthread_mutex_lock(&cache->tracker.lock);
		region = omh_cache_find(cache, &request);
		pthread_mutex_unlock(&cache->tracker.lock);
		if (!region)
			return omh_set_error(-ENOENT, "omh_cache_lookup: the range is not cached");
	}
	if (!region && (error = omh_cache_miss(cache, &request, &region, &registered)))
		return error;
	if (!registered)
		omh_count_hit(&cache->tracker);
	if (cache->traced)
		omh_trace(registered ? OMH_TRACE_MISS : OMH_TRACE_HIT, (uintptr_t)addr, length,
			  access);
	*ref = (struct omh_ref *)region;
	return 0;
}

static void undo(struct omh_region *region)
{
	if (omh_hand() == region)
		omh_set_hand(NULL);
	else
		omh_add_to_count(region, -1);
	if (!omh_has_joined(region))
		omh_hold_undone(region);
}

static SLOW int undo_and_get(struct omh_cache *cache, const void *addr, size_t length,
			     unsigned access, struct omh_ref **ref, struct omh_region *region)
{
	undo(region);
	return get_slowly(cache, addr, length, access, ref, &plain);
}

/* For a plain get every way out is a tail call, so that a hit need not save registers. */
static INLINE int get(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		      struct omh_ref **ref, const struct omh_get_attr *attr)
{
	const struct omh_index *index;
	struct omh_region *region;

	if (unlikely(!is_fast(cache, access)) || unlikely(!ref))
		return get_slowly(cache, addr, length, access, ref, attr);
	index = &cache->tracker.layers[access];
	region = omh_index_guess(index, (uintptr_t)addr);
	if (unlikely(!region) || unlikely(!omh_has_joined(region)))
		return get_slowly(cache, addr, length, access, ref, attr);
	if (likely(!omh_hand()))
		omh_set_hand(region);
	else if (likely(region->id < omh_self.capacity))
		omh_add_to_count(region, 1);
	else
		return get_slowly(cache, addr, length, access, ref, attr);
	if (likely(omh_has_joined(region)) && covers(region, index, (uintptr_t)addr, length)) {
		omh_count_own_hit(&cache->tracker);
		*ref = (struct omh_ref *)region;
		return 0;
	}
	if (attr == &plain)
		return undo_and_get(cache, addr, length, access, ref, region);
	undo(region);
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
	const int error = omh_struct_read(&ours, sizeof(ours), attr, "omh_get_attr");

	if (error)
		return error;
	if (ours.flags & ~(uint64_t)OMH_GET_UNCACHED)
		return omh_set_error(-EINVAL, "omh_cache_get_with: unknown flags %#llx",
				     (unsigned long long)ours.flags);
	if (ours.flags & OMH_GET_UNCACHED)
		return get_slowly(cache, addr, length, access, ref, &ours);
	return get(cache, addr, length, access, ref, &ours);
}

static SLOW void after_put(struct omh_cache *cache, struct omh_region *region)
{
	if (!cache || atomic_load(&region->gate) & OMH_GATE_LIVE)
		return;
	if (omh_in_callback())
		omh_hold_undone(region); /* no dereg from a hook */
	else
		omh_cache_reclaim(cache, region);
}

static SLOW void put_slowly(struct omh_region *region)
{
	struct omh_tracker *tracker;

	if (omh_is_inherited(region))
		return;
	tracker = atomic_load_explicit(&region->tracker, memory_order_relaxed);
	if (tracker && !omh_drop(region))
		after_put((struct omh_cache *)tracker, region);
}

HOT void omh_cache_put(struct omh_cache *cache, struct omh_ref *ref)
{
	struct omh_region *region = (struct omh_region *)ref;

	if (unlikely(!region))
		return;
	if (likely(omh_hand() == region)) {
		omh_set_hand(NULL);
	} else if (likely(is_fast(cache, 0) && omh_has_joined(region) &&
			  region->id < omh_self.capacity)) {
		omh_add_to_count(region, -1);
	} else {
		put_slowly(region);
		return;
	}
	if (unlikely(!omh_has_joined(region)))
		after_put(cache, region);
}

void *omh_ref_key(const struct omh_ref *ref)
{
	return ref ? ((const struct omh_region *)ref)->key : NULL;
}

void *omh_ref_base(const struct omh_ref *ref)
{
	return ref ? (void *)omh_region_start((const struct omh_region *)ref) : NULL;
}

size_t omh_ref_length(const struct omh_ref *ref)
{
	return ref ? omh_region_length((const struct omh_region *)ref) : 0;
}
