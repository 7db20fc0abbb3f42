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
static void leave_or_park(struct omh_cache *cache, struct omh_region *region)
{
	omh_region_move(region, omh_is_idle(region) ? &cache->state.leaving : &cache->state.parked);
}

static void doom(struct omh_cache *cache, struct omh_region *region)
{
	if (!is_unfenced(cache) || omh_is_private(region)) {
		leave_or_park(cache, region);
		return;
	}
	omh_region_move(region, &cache->state.doomed);
	atomic_store_explicit(&cache->has_doomed, true, memory_order_relaxed);
}

void omh_cache_retire(struct omh_cache *cache, struct omh_region *region)
{
	if (omh_tracker_withdraw(&cache->tracker, region))
		doom(cache, region);
}

/* Pairs with the signal fences in holder.h. */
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

	if (!cache->state.doomed.count)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	barrier(cache);
	pthread_setcancelstate(cancel_state, NULL);
	while (cache->state.doomed.first)
		leave_or_park(cache, cache->state.doomed.first);
	atomic_store_explicit(&cache->has_doomed, false, memory_order_relaxed);
}

/* The region may have been recycled, even into another cache. */
static void recheck(struct omh_cache *cache, struct omh_region *region)
{
	if (region == OMH_EVERY_REGION)
		for (size_t left = cache->state.parked.count; left; left--)
			leave_or_park(cache, cache->state.parked.first);
	else if (atomic_load_explicit(&region->tracker, memory_order_relaxed) == &cache->tracker &&
		 region->list == &cache->state.parked)
		leave_or_park(cache, region);
}

static inline void collect(struct omh_cache *cache)
{
	struct omh_cache_state *state = &cache->state;

	for (struct omh_region *region = omh_tracker_take_stale(&cache->tracker); region;
	     region = region->next_stale)
		doom(cache, region);
	if (state->doomed.count >= BATCH_REGIONS || state->doomed.bytes >= BATCH_BYTES)
		omh_cache_drain(cache);
	if (atomic_load(&cache->tracker.recheck)) /* pairs with omh_hold_undone() */
		recheck(cache, atomic_exchange(&cache->tracker.recheck, NULL));
}

void omh_cache_lock(struct omh_cache *cache)
{
	pthread_mutex_lock(&cache->tracker.lock);
	collect(cache);
}

struct omh_region *omh_cache_deregister(struct omh_cache *cache)
{
	struct omh_region *const first = cache->state.leaving.first;

	cache->state.leaving = (struct omh_list){ 0 };
	cache->state.batches_begun += first != NULL;
	pthread_mutex_unlock(&cache->tracker.lock);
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
		cache->state.regions--;
		cache->state.bytes -= omh_region_length(region);
		region->list = NULL;
		omh_forget_users(region);
		omh_region_free(&cache->tracker, region);
	}
}

void omh_cache_unlock(struct omh_cache *cache)
{
	if (cache->state.leaving.first) {
		struct omh_region *deregistered;
		int cancel_state;

		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		deregistered = omh_cache_deregister(cache);
		pthread_setcancelstate(cancel_state, NULL);
		pthread_mutex_lock(&cache->tracker.lock);
		omh_cache_forget(cache, deregistered);
	}
	pthread_mutex_unlock(&cache->tracker.lock);
}

/* The reference is gone, so by now the region may be recycled and the cache destroyed. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_region *region)
{
	pthread_mutex_lock(&cache->tracker.lock);
	if (atomic_load(&cache->tracker.kind) != OMH_TRACKER_CACHE) {
		pthread_mutex_unlock(&cache->tracker.lock);
		return;
	}
	collect(cache);
	recheck(cache, region);
	omh_cache_unlock(cache);
}

static void evict(struct omh_cache *cache, struct omh_region *region)
{
	if (!omh_tracker_withdraw(&cache->tracker, region))
		return;
	cache->state.evictions++;
	omh_trace_region(cache, OMH_TRACE_EVICT, region);
	doom(cache, region);
}

/* The clock: the threads in a gate are its reference bit, so a hit sets it only once a lap. */
static bool evict_one(struct omh_cache *cache, size_t held_skips)
{
	struct omh_list *cached = &cache->state.cached;
	size_t second_chances = cached->count;

	for (size_t steps = 2 * cached->count; steps; steps--) {
		struct omh_region *region = cached->first;
		const uint64_t gate =
			atomic_load_explicit(&region->ref->gate, memory_order_relaxed);

		omh_region_move(region, cached);
		if (gate & ~OMH_GATE_LIVE && second_chances) {
			second_chances--;
			atomic_fetch_and(&region->ref->gate, OMH_GATE_LIVE);
		} else if (gate && omh_is_idle(region)) {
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
	const struct omh_cache_state *state = &cache->state;

	return state->reserved.count + state->cached.count + also->count > cache->max_regions ||
	       state->reserved.bytes + state->cached.bytes + also->bytes > cache->max_bytes;
}

bool omh_cache_is_over_limit(const struct omh_cache *cache)
{
	return exceeds(cache, &cache->state.doomed);
}

bool omh_cache_make_room(struct omh_cache *cache)
{
	static const struct omh_list nothing;
	const struct omh_cache_state *state = &cache->state;

	while (exceeds(cache, &nothing) && evict_one(cache, HELD_SKIPS_MAX))
		;
	if (state->doomed.count && omh_cache_is_over_limit(cache)) {
		/* Evict ahead, by at most an eighth of the limits, to share this barrier. */
		for (size_t n = state->doomed.count; n < BATCH_REGIONS &&
						     n < state->cached.count / 8 &&
						     state->doomed.bytes < cache->max_bytes / 8 &&
						     evict_one(cache, HELD_SKIPS_MAX);)
			n++;
		omh_cache_drain(cache);
	}
	return !omh_cache_is_over_limit(cache);
}

void omh_cache_shed(struct omh_cache *cache, size_t bytes)
{
	const struct omh_cache_state *state = &cache->state;

	while (state->leaving.bytes + state->doomed.bytes < bytes && evict_one(cache, SIZE_MAX))
		;
	omh_cache_drain(cache);
}
