/* get and put, as far as they go without the cache's lock. Any thread. */
#include <errno.h>

#include "base/error.h"
#include "cache/device.h"
#include "cache/lookup.h"
#include "cache/miss.h"
#include "cache/progress.h"
#include "cache/reclaim.h"
#include "events/framework.h"
#include "events/host_memory.h"

#define HOT __attribute__((aligned(OMH_CACHE_LINE)))
#define KNOWN_FLAGS ((uint64_t)OMH_GET_UNCACHED | OMH_GET_EXACT)

static const struct omh_get_attr plain = { .size = sizeof(plain) };

static inline bool is_fast(const struct omh_cache *cache, unsigned access)
{
	return cache && access < atomic_load_explicit(&cache->fast_rights, memory_order_relaxed);
}

static inline int check_get(const char *function, const struct omh_cache *cache, const void *addr,
			    size_t length, unsigned access, struct omh_ref **ref)
{
	int error;

	if ((error = omh_cache_check(function, cache)))
		return error;
	if (unlikely(!addr || !omh_is_cacheable((uintptr_t)addr, length)) &&
	    (error = omh_check_range(function, addr, length)))
		return error;
	if (!ref)
		return omh_error_null(function, "ref");
	if (access >= OMH_RIGHTS)
		return omh_set_error(-EINVAL, "%s: unknown access rights %#x", function,
				     access & ~(OMH_RIGHTS - 1));
	return 0;
}

static inline struct omh_ref *find(struct omh_cache *cache, uintptr_t addr, size_t length,
				   unsigned access)
{
	uint64_t indexes;

	if (cache->given_device)
		return omh_device_find(cache, addr, length, access);
	indexes = omh_indexes_for(cache, access);
	return indexes ? omh_cache_find(cache, &indexes, addr, length) : NULL;
}

static void settle(uintptr_t addr, size_t length)
{
	omh_components_settle(omh_page_down(addr),
			      omh_page_up(addr + length) - omh_page_down(addr));
}

/* A search with no lock can miss by a race with a writer, and a lookup has no miss to mend that. */
static int look_again(struct omh_cache *cache, uintptr_t addr, size_t length, unsigned access,
		      struct omh_ref **found)
{
	pthread_mutex_lock(&cache->set.lock);
	*found = cache->given_device ? NULL : find(cache, addr, length, access);
	pthread_mutex_unlock(&cache->set.lock);
	/* A device is never asked under the lock, but the writer has at least finished. */
	if (cache->given_device)
		*found = find(cache, addr, length, access);
	return *found ? 0 : omh_set_error(-ENOENT, "omh_cache_lookup: the range is not cached");
}

/* False if the cache counts on the library's thread, and that cannot run. */
static inline bool has_its_thread(const struct omh_cache *cache)
{
	return likely(!(atomic_load_explicit(&cache->set.wakes, memory_order_relaxed) &
			OMH_CACHE_BACKGROUND)) ||
	       !omh_background_start();
}

static inline int miss(struct omh_cache *cache, uintptr_t addr, size_t length, unsigned access,
		       const struct omh_get_attr *attr, struct omh_ref **found, bool *registered)
{
	const uintptr_t base = addr & -cache->alignment;
	const uintptr_t end = (addr + length + cache->alignment - 1) & -cache->alignment;
	struct omh_request request = {
		.function = "omh_cache_get",
		.base = base,
		.length = end - base,
		.access = access,
		.uncached = attr->flags & OMH_GET_UNCACHED,
		.exact = attr->flags & OMH_GET_EXACT,
		.argument = attr->argument,
	};
	int verdict = 0;

	if (end <= base) {
		omh_set_error(-EINVAL,
			      "omh_cache_get: the aligned range wraps around the address space");
		return -EINVAL;
	}
	request.uncached |= !has_its_thread(cache);
	if (cache->given_device) {
		*registered = true;
		return omh_device_miss(cache, &request, addr, length, found);
	}
	if (cache->budgeted)
		verdict = cache->alignment > omh_page_size
				  ? omh_host_memory_check(request.function, base, end)
				  : omh_host_memory_check(request.function, addr, addr + length);
	if (verdict < 0)
		return verdict;
	request.memory = (enum omh_memory)verdict;
	if (unlikely(verdict == OMH_MEMORY_FOREIGN)) {
		request.uncached = true;
	} else if (cache->budgeted && !request.uncached &&
		   unlikely(verdict == OMH_MEMORY_FILE || !(omh_support() & OMH_SUPPORT_RELEASE))) {
		omh_cache_count_unproven(cache, request.memory);
		request.uncached = true;
	}
	return omh_cache_miss(cache, &request, found, registered);
}

/* Of a hit. It gives the reference back if the region's pages have gone. */
static inline bool keep_if_proved(struct omh_cache *cache, struct omh_ref *found, uintptr_t addr,
				  size_t length)
{
	if (likely(omh_is_proved(omh_region_of(found), addr, length)))
		return true;
	omh_cache_put(cache, found);
	return false;
}

/* attr is NULL for a lookup. */
static OMH_OUTLINE int get_slowly(struct omh_cache *cache, const void *addr, size_t length,
				  unsigned access, struct omh_ref **ref,
				  const struct omh_get_attr *attr)
{
	int error = check_get(attr ? "omh_cache_get" : "omh_cache_lookup", cache, addr, length,
			      access, ref);
	struct omh_ref *found;
	bool registered = false;

	if (error)
		return error;
	if (cache->budgeted)
		settle((uintptr_t)addr, length);
	do {
		found = !attr || !(attr->flags & OMH_GET_UNCACHED)
				? find(cache, (uintptr_t)addr, length, access)
				: NULL;
		if (!found &&
		    (error = attr ? miss(cache, (uintptr_t)addr, length, access, attr, &found,
					 &registered)
				  : look_again(cache, (uintptr_t)addr, length, access, &found)))
			return error;
	} while (!registered && !keep_if_proved(cache, found, (uintptr_t)addr, length));
	if (!registered)
		omh_count_hit(&cache->set);
	if (cache->traced)
		omh_trace(registered ? OMH_TRACE_MISS : OMH_TRACE_HIT, (uintptr_t)addr, length,
			  access);
	*ref = found;
	return 0;
}

/* get_slowly, for arguments that the fast path has checked. It expects the commonest miss. */
static OMH_OUTLINE int get_new(struct omh_cache *cache, const void *addr, size_t length,
			       unsigned access, struct omh_ref **ref,
			       const struct omh_get_attr *attr)
{
	const uintptr_t start = (uintptr_t)addr, base = omh_page_down(start);
	const size_t pages = omh_page_up(start + length) - base;
	struct omh_ref *found;
	int error;

	if (omh_cache_may_have(cache, access, start, length) ||
	    unlikely(!attr || attr->flags || !addr || pages > cache->plain_length ||
		     atomic_load(&omh_settling) ||
		     !omh_host_memory_is_known_private(start, start + length) ||
		     !has_its_thread(cache)))
		return get_slowly(cache, addr, length, access, ref, attr);
	error = omh_cache_miss_plainly(cache, base, pages, access, &found, attr->argument);
	if (unlikely(error == OMH_FOUND_MEANWHILE)) {
		/* That is a hit, which has to be proved and counted like any other. */
		omh_cache_put(cache, found);
		return get_slowly(cache, addr, length, access, ref, attr);
	}
	if (likely(!error))
		*ref = found;
	return error;
}

/* The index stands for the cache and the rights, which leaves a hit enough registers. */
static inline size_t set_id_of(const struct omh_index *index)
{
	return (index->tag >> OMH_TAG_SHIFT) / OMH_INDEXES;
}

static inline int get_by_index(struct omh_index *index, const void *addr, size_t length,
			       const struct omh_get_attr *attr, struct omh_ref **ref)
{
	const unsigned access = (index->tag >> OMH_TAG_SHIFT) % OMH_INDEXES;

	return get_new((struct omh_cache *)(index - access), addr, length, access, ref, attr);
}

/* It is counted already. This may be the thread's first hit on it, or the first since eviction
 * looked; or it is not the region. */
static OMH_OUTLINE int join_or_undo(struct omh_index *index, const void *addr, size_t length,
				    const struct omh_get_attr *attr, struct omh_ref **ref,
				    struct omh_ref *found)
{
	if (omh_covers(found, index, (uintptr_t)addr, length) && omh_join(found) &&
	    omh_covers(found, index, (uintptr_t)addr, length)) {
		omh_count_own_hit(omh_this_thread, set_id_of(index));
		*ref = found;
		return 0;
	}
	omh_uncount(found);
	return get_by_index(index, addr, length, attr, ref);
}

/* For a plain get every way out is a tail call, so that a hit need not save registers. */
static OMH_INLINE int get(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
			  struct omh_ref **ref, const struct omh_get_attr *attr)
{
	struct omh_hot_part *hot;
	struct omh_index *index;
	_Atomic uint32_t *count;
	struct omh_ref *found;

	if (unlikely(!is_fast(cache, access)) || unlikely(!ref) ||
	    unlikely(!omh_is_cacheable((uintptr_t)addr, length)))
		return get_slowly(cache, addr, length, access, ref, attr);
	index = &cache->set.indexes[access];
	/* From here on the compiler is not to keep what the index was made of. */
	__asm__("" : "+r"(index), "+r"(length));
	found = omh_index_guess(index, (uintptr_t)addr);
	/* An address that was freed and reused finds its old region, and need not count on it. */
	if (unlikely(!found) || unlikely(!omh_is_live(found)))
		return get_by_index(index, addr, length, attr, ref);
	/* Only what is read of the state and the range after counting is certain: see
	 * omh_store_fast_ref(). */
	hot = omh_this_thread;
	if (likely(!omh_fast_ref(hot)))
		omh_store_fast_ref(hot, found);
	else if (likely(count = omh_count_of(hot, found)))
		omh_add_to_count(count, 1);
	else
		return get_by_index(index, addr, length, attr, ref);
	if (unlikely(!omh_may_hit(hot, found)) ||
	    !omh_covers(found, index, (uintptr_t)addr, length))
		return join_or_undo(index, addr, length, attr, ref, found);
	/* Reading the tag again is cheaper than saving a register for it. */
	__asm__("" : "+r"(index));
	omh_count_own_hit(hot, set_id_of(index));
	*ref = found;
	return 0;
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
	int error;

	if (unlikely(!attr || attr->size != sizeof(*attr))) {
		if ((error = OMH_STRUCT_READ(&ours, attr, omh_get_attr, argument)))
			return error;
		attr = &ours;
	}
	if (unlikely(attr->flags & ~KNOWN_FLAGS))
		return omh_set_error(-EINVAL, "omh_cache_get_with: unknown flags %#llx",
				     (unsigned long long)attr->flags);
	if (unlikely(attr->flags & OMH_GET_UNCACHED))
		return get_slowly(cache, addr, length, access, ref, attr);
	return get(cache, addr, length, access, ref, attr);
}

static OMH_OUTLINE void put_slowly(struct omh_ref *ref)
{
	const struct omh_region *const region = omh_region_of(ref);
	struct omh_region_set *const set = omh_set_of(region);

	if (set && !omh_is_inherited(region) && !omh_drop(ref))
		omh_cache_reclaim((struct omh_cache *)set, ref);
}

HOT void omh_cache_put(struct omh_cache *cache, struct omh_ref *ref)
{
	struct omh_hot_part *const hot = omh_this_thread;
	_Atomic uint32_t *count;

	if (unlikely(!ref))
		return;
	if (likely(omh_fast_ref(hot) == ref)) {
		omh_store_fast_ref(hot, NULL);
	} else if (likely(is_fast(cache, 0) && omh_is_user(hot, ref) &&
			  (count = omh_count_of(hot, ref)))) {
		omh_add_to_count(count, -1);
	} else {
		put_slowly(ref);
		return;
	}
	/* If it is still live, whoever invalidates it will see this put. */
	if (unlikely(!omh_is_live(ref)))
		omh_cache_reclaim(cache, ref);
}

void *omh_ref_key(const struct omh_ref *ref)
{
	return ref ? ref->key : NULL;
}

void *omh_ref_base(const struct omh_ref *ref)
{
	return ref ? (void *)omh_region_base(omh_region_of(ref)) : NULL;
}

size_t omh_ref_length(const struct omh_ref *ref)
{
	return ref ? omh_region_length(omh_region_of(ref)) : 0;
}

int omh_ref_check(const struct omh_ref *ref)
{
	struct omh_region *const region = ref ? omh_region_of(ref) : NULL;
	const struct omh_cache *cache;
	uint64_t state;

	if (!ref)
		return omh_error_null(__func__, "ref");
	cache = (const struct omh_cache *)omh_set_of(region);
	if (!cache || omh_is_inherited(region))
		return omh_set_error(
			-ESTALE,
			"omh_ref_check: the reference is from before a fork, or its cache was abandoned");
	settle(omh_region_start(region), omh_region_length(region));
	if (cache->given_device)
		omh_device_check(cache, region);
	else
		omh_is_proved(region, omh_region_start(region), omh_region_length(region));
	state = atomic_load(&ref->state);
	if (state & OMH_STATE_LIVE)
		return 0;
	if (state & OMH_STATE_RELEASED)
		return omh_set_error(-ESTALE,
				     "omh_ref_check: pages of the registration were released");
	return omh_set_error(
		-ENOTSUP,
		"omh_ref_check: the registration is not in the cache, so its releases are not followed");
}
