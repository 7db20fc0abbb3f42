/* The way out of a cache: eviction, the barrier and deregistration. */
#include <time.h>

#include "base/os.h"
#include "cache/reclaim.h"

/* A barrier interrupts every core of the process, so it waits until there is this much to do. */
#define BATCH_REGIONS 64
#define BATCH_BYTES ((size_t)256 << 20)
/* A miss passes over this many regions that are in use before it goes uncached. */
#define HELD_SKIPS_MAX 64

_Atomic uint64_t omh_barriers;
OMH_TLS unsigned omh_registrar_depth;

static bool is_unfenced(const struct omh_cache *cache)
{
	return atomic_load_explicit(&cache->fast_rights, memory_order_relaxed);
}

/* For a region whose counts can be trusted. */
static void sort_by_references(struct omh_cache *cache, struct omh_region *region)
{
	omh_region_move(region, omh_is_idle(region) ? &cache->locked.to_deregister
						    : &cache->locked.awaiting_put);
}

static void dispose(struct omh_cache *cache, struct omh_region *region)
{
	if (!is_unfenced(cache) || omh_is_private(region)) {
		sort_by_references(cache, region);
		return;
	}
	omh_region_move(region, &cache->locked.awaiting_barrier);
	atomic_store_explicit(&cache->needs_barrier, true, memory_order_relaxed);
}

void omh_cache_retire(struct omh_cache *cache, struct omh_region *region)
{
	if (omh_set_withdraw(&cache->set, region))
		dispose(cache, region);
}

/* Pairs with the signal fences in counts.h. */
static void barrier(struct omh_cache *cache)
{
	struct timespec pause = { .tv_nsec = 50000000 };

	atomic_fetch_add_explicit(&omh_barriers, 1, memory_order_relaxed);
	if (!omh_os_barrier())
		return;
	/* The host has denied it since omh_init. Fence from now on, and outwait the store buffers.
	 */
	atomic_store(&cache->fast_rights, 0);
	omh_warn("hits are slower", "membarrier is no longer allowed");
	while (nanosleep(&pause, &pause))
		;
}

void omh_cache_drain(struct omh_cache *cache)
{
	int cancel_state;

	if (!cache->locked.awaiting_barrier.count)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	barrier(cache);
	pthread_setcancelstate(cancel_state, NULL);
	while (cache->locked.awaiting_barrier.first)
		sort_by_references(cache, cache->locked.awaiting_barrier.first);
	atomic_store_explicit(&cache->needs_barrier, false, memory_order_relaxed);
}

/* The region may have been recycled, even into another cache. */
static void recheck(struct omh_cache *cache, struct omh_region *region)
{
	if (region == OMH_EVERY_REGION)
		for (size_t left = cache->locked.awaiting_put.count; left; left--)
			sort_by_references(cache, cache->locked.awaiting_put.first);
	else if (atomic_load_explicit(&region->set, memory_order_relaxed) == &cache->set &&
		 region->list == &cache->locked.awaiting_put)
		sort_by_references(cache, region);
}

static inline void collect(struct omh_cache *cache)
{
	struct omh_cache_locked *locked = &cache->locked;

	for (struct omh_region *region = omh_set_take_stale(&cache->set); region;
	     region = region->next_stale)
		dispose(cache, region);
	if (locked->awaiting_barrier.count >= BATCH_REGIONS ||
	    locked->awaiting_barrier.bytes >= BATCH_BYTES)
		omh_cache_drain(cache);
	if (atomic_load(&cache->set.recheck)) /* pairs with omh_hold_undone() */
		recheck(cache, atomic_exchange(&cache->set.recheck, NULL));
}

void omh_cache_lock(struct omh_cache *cache)
{
	pthread_mutex_lock(&cache->set.lock);
	collect(cache);
}

struct omh_region *omh_cache_deregister(struct omh_cache *cache)
{
	struct omh_region *const first = cache->locked.to_deregister.first;

	cache->locked.to_deregister = (struct omh_list){ 0 };
	cache->locked.batches_begun += first != NULL;
	pthread_mutex_unlock(&cache->set.lock);
	if (!first)
		return NULL;
	omh_registrar_depth++;
	for (const struct omh_region *region = first; region && !omh_is_inherited(region);
	     region = region->next) {
		omh_trace_region(cache, OMH_TRACE_DEREGISTER, region);
		cache->registrar.dereg(cache->registrar.context, region->ref->key);
	}
	omh_registrar_depth--;
	if (!omh_is_inherited(first))
		atomic_fetch_add(&cache->batches_done, 1);
	return first;
}

void omh_cache_forget(struct omh_cache *cache, struct omh_region *deregistered)
{
	if (!deregistered || omh_is_inherited(deregistered))
		return;
	for (struct omh_region *region = deregistered; region; region = region->next) {
		cache->locked.regions--;
		cache->locked.bytes -= omh_region_length(region);
		region->list = NULL;
		omh_forget_users(region);
		omh_region_free(&cache->set, region);
	}
}

void omh_cache_unlock(struct omh_cache *cache)
{
	if (cache->locked.to_deregister.first) {
		struct omh_region *deregistered;
		int cancel_state;

		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		deregistered = omh_cache_deregister(cache);
		pthread_setcancelstate(cancel_state, NULL);
		pthread_mutex_lock(&cache->set.lock);
		omh_cache_forget(cache, deregistered);
	}
	pthread_mutex_unlock(&cache->set.lock);
}

/* The reference is gone, so by now the region may be recycled and the cache destroyed. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_region *region)
{
	pthread_mutex_lock(&cache->set.lock);
	if (atomic_load(&cache->set.kind) != OMH_SET_CACHE) {
		pthread_mutex_unlock(&cache->set.lock);
		return;
	}
	collect(cache);
	recheck(cache, region);
	omh_cache_unlock(cache);
}

static void evict(struct omh_cache *cache, struct omh_region *region)
{
	if (!omh_set_withdraw(&cache->set, region))
		return;
	cache->locked.evictions++;
	omh_trace_region(cache, OMH_TRACE_EVICT, region);
	dispose(cache, region);
}

/* The clock: the threads in a state are its reference bit, so a hit sets it only once a lap. */
static bool evict_one(struct omh_cache *cache, size_t held_skips)
{
	struct omh_list *cached = &cache->locked.cached;
	size_t second_chances = cached->count;

	for (size_t steps = 2 * cached->count; steps; steps--) {
		struct omh_region *region = cached->first;
		const uint64_t state =
			atomic_load_explicit(&region->ref->state, memory_order_relaxed);

		omh_region_move(region, cached);
		if (state & ~OMH_STATE_LIVE && second_chances) {
			second_chances--;
			atomic_fetch_and(&region->ref->state, OMH_STATE_LIVE);
		} else if (state && omh_is_idle(region)) {
			evict(cache, region);
			return true;
		} else if (!held_skips--) {
			break;
		}
	}
	return false;
}

static bool exceeds(const struct omh_cache *cache, const struct omh_list *also)
{
	const struct omh_cache_locked *locked = &cache->locked;

	return locked->reserved.count + locked->cached.count + also->count > cache->max_regions ||
	       locked->reserved.bytes + locked->cached.bytes + also->bytes > cache->max_bytes;
}

bool omh_cache_is_over_limit(const struct omh_cache *cache)
{
	return exceeds(cache, &cache->locked.awaiting_barrier);
}

bool omh_cache_make_room(struct omh_cache *cache)
{
	static const struct omh_list nothing;
	const struct omh_cache_locked *locked = &cache->locked;

	while (exceeds(cache, &nothing) && evict_one(cache, HELD_SKIPS_MAX))
		;
	if (locked->awaiting_barrier.count && omh_cache_is_over_limit(cache)) {
		/* Evict ahead, by at most an eighth of the limits, to share this barrier. */
		for (size_t n = locked->awaiting_barrier.count;
		     n < BATCH_REGIONS && n < locked->cached.count / 8 &&
		     locked->awaiting_barrier.bytes < cache->max_bytes / 8 &&
		     evict_one(cache, HELD_SKIPS_MAX);)
			n++;
		omh_cache_drain(cache);
	}
	return !omh_cache_is_over_limit(cache);
}

void omh_cache_shed(struct omh_cache *cache, size_t bytes)
{
	const struct omh_cache_locked *locked = &cache->locked;

	while (locked->to_deregister.bytes + locked->awaiting_barrier.bytes < bytes &&
	       evict_one(cache, SIZE_MAX))
		;
	omh_cache_drain(cache);
}
