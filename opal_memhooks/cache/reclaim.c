/*
 * From invalid to deregistered: the barrier, the last put and dereg. Never from a hook. dereg is
 * called with no lock held, so it may do anything, even fork.
 */
#include "cache/reclaim.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/wait.h"
#include "cache/registrar.h"
#include "regions/mark.h"

/* A barrier interrupts every core of the process, so it waits until there is this much to do, or
 * until this many misses have passed. */
#define BATCH_REGIONS 64
#define BATCH_BYTES ((size_t)4 << 20)
#define BATCH_MISSES 64
/* A cache with more spare regions than this leaves them to the others. */
#define SPARE_MAX ((size_t)2 * OMH_SLAB_REGIONS)

_Atomic uint64_t omh_barriers;
_Atomic size_t omh_budget_used;

/* For a region whose counts can be trusted. */
static inline void sort_by_references(struct omh_cache *cache, struct omh_region *region)
{
	omh_region_move(&cache->set, region,
			omh_is_idle(region)	       ? OMH_TO_DEREGISTER
			: region->list == OMH_UNCACHED ? OMH_UNCACHED
						       : OMH_AWAITING_PUT);
}

static OMH_OUTLINE void dispose_of_used(struct omh_cache *cache, struct omh_region *region)
{
	if (omh_is_private(region) || omh_is_fenced(cache)) {
		sort_by_references(cache, region);
		return;
	}
	if (!omh_cache_list(cache, OMH_AWAITING_BARRIER)->count)
		cache->locked.barrier_due = cache->locked.misses + BATCH_MISSES;
	omh_region_move(&cache->set, region, OMH_AWAITING_BARRIER);
	atomic_store_explicit(&cache->needs_barrier, true, memory_order_relaxed);
}

/* Of a cached region that has become invalid. */
static OMH_INLINE void dispose(struct omh_cache *cache, struct omh_region *region)
{
	_Atomic uint64_t *const state = &omh_ref_of(region)->state;

	if (region == cache->locked.newest)
		cache->locked.newest = NULL;
	if (unlikely(!omh_is_unused(region))) {
		dispose_of_used(cache, region);
		return;
	}
	/* Its one user is forgotten now, which spares omh_cache_forget() a second count. */
	atomic_store_explicit(state, 0, memory_order_relaxed);
	omh_region_move(&cache->set, region, OMH_TO_DEREGISTER);
}

bool omh_cache_retire(struct omh_cache *cache, struct omh_region *region)
{
	if (!omh_set_withdraw(&cache->set, region))
		return false;
	dispose(cache, region);
	return true;
}

/* Pairs with the signal fences in counts.h. */
static void barrier(struct omh_cache *cache)
{
	atomic_fetch_add_explicit(&omh_barriers, 1, memory_order_relaxed);
	if (!omh_os_barrier())
		return;
	/* The host has denied it since omh_init. Fence from now on, and outwait the store buffers.
	 */
	atomic_store(&cache->fast_rights, 0);
	atomic_store(&cache->fenced, true);
	omh_warn("hits are slower", "membarrier is no longer allowed");
	omh_sleep(50 * OMH_MILLISECOND);
}

void omh_cache_drain(struct omh_cache *cache)
{
	const struct omh_list *const waiting = omh_cache_list(cache, OMH_AWAITING_BARRIER);

	if (!waiting->count)
		return;
	barrier(cache);
	while (waiting->first)
		sort_by_references(cache, waiting->first);
	atomic_store_explicit(&cache->needs_barrier, false, memory_order_relaxed);
}

void omh_cache_retire_idle(struct omh_cache *cache)
{
	for (struct omh_region *region = omh_cache_list(cache, OMH_CACHED)->first, *next; region;
	     region = next) {
		next = region->next;
		if (omh_is_idle(region))
			omh_cache_retire(cache, region);
	}
	omh_cache_drain(cache);
}

struct omh_amount omh_cache_held(const struct omh_cache *cache)
{
	struct omh_amount held = { 0, 0 };

	for (unsigned list = OMH_CACHED; list <= OMH_UNCACHED; list++)
		for (const struct omh_region *r = cache->set.lists[list].first; r; r = r->next)
			if (!omh_is_idle(r)) {
				held.regions++;
				held.bytes += omh_region_length(r);
			}
	return held;
}

/* The region may have been recycled, even into another cache. */
static OMH_OUTLINE void recheck(struct omh_cache *cache, struct omh_region *region)
{
	if (region == OMH_EVERY_REGION)
		for (unsigned list = OMH_AWAITING_PUT; list <= OMH_UNCACHED; list++)
			for (size_t left = cache->set.lists[list].count; left; left--)
				sort_by_references(cache, cache->set.lists[list].first);
	else if (region && omh_set_of(region) == &cache->set && !omh_is_inherited(region) &&
		 (region->list == OMH_AWAITING_PUT || region->list == OMH_UNCACHED))
		sort_by_references(cache, region);
}

void omh_cache_collect_slowly(struct omh_cache *cache)
{
	const struct omh_list *const waiting = omh_cache_list(cache, OMH_AWAITING_BARRIER);

	if (atomic_load(&cache->set.stale))
		for (struct omh_region *region = omh_set_take_stale(&cache->set); region;
		     region = region->next_stale) {
			cache->locked.invalidations++;
			dispose(cache, region);
		}
	if (waiting->count && (waiting->count >= BATCH_REGIONS || waiting->bytes >= BATCH_BYTES ||
			       cache->locked.misses >= cache->locked.barrier_due))
		omh_cache_drain(cache);
	if (atomic_load(&cache->set.recheck)) /* pairs with omh_hold_undone() */
		recheck(cache, atomic_exchange(&cache->set.recheck, NULL));
}

struct omh_cache *omh_cache_enter(struct omh_region_set *set, uint64_t registrar_flags)
{
	struct omh_cache *const cache = (struct omh_cache *)set;

	/* A set's block and lock last for good, and a cache is closed under its lock. */
	pthread_mutex_lock(&set->lock);
	if (atomic_load(&set->kind) != OMH_SET_CACHE || registrar_flags & ~cache->registrar.flags) {
		pthread_mutex_unlock(&set->lock);
		return NULL;
	}
	omh_cache_collect(cache);
	return cache;
}

static inline void publish_and_unlock(struct omh_cache *cache)
{
	const size_t share = cache->budgeted ? omh_cache_load(cache).bytes : 0;

	if (share != cache->locked.budget_share) {
		atomic_fetch_add_explicit(&omh_budget_used, share - cache->locked.budget_share,
					  memory_order_relaxed);
		cache->locked.budget_share = share;
	}
	if (unlikely(omh_cache_list(cache, OMH_AWAITING_BARRIER)->count))
		omh_set_wake(&cache->set);
	pthread_mutex_unlock(&cache->set.lock);
}

static OMH_INLINE void drop_key(const struct omh_cache *cache, const struct omh_region *region)
{
	omh_run_dereg(cache, region);
	if (unlikely(cache->given_device) && omh_chunks_of(region)) {
		free(omh_chunks_of(region));
		atomic_load(&omh_slab_of(region)->chunks)[region->slot] = NULL;
	}
}

void omh_cache_drop_key(const struct omh_cache *cache, const struct omh_region *region)
{
	drop_key(cache, region);
}

struct omh_region *omh_cache_deregister(struct omh_cache *cache)
{
	struct omh_region *const first = omh_cache_list(cache, OMH_TO_DEREGISTER)->first;

	if (first) {
		atomic_store_explicit(
			&cache->deregs_begun,
			atomic_load_explicit(&cache->deregs_begun, memory_order_relaxed) +
				omh_cache_list(cache, OMH_TO_DEREGISTER)->count,
			memory_order_relaxed);
		*omh_cache_list(cache, OMH_TO_DEREGISTER) = (struct omh_list){ 0 };
		cache->locked.visitors++;
	}
	publish_and_unlock(cache);
	for (const struct omh_region *region = first; region && !omh_is_inherited(region);
	     region = region->next) {
		drop_key(cache, region);
		if (!omh_is_inherited(region))
			atomic_fetch_add(&cache->deregs_done, 1);
	}
	return first;
}

bool omh_cache_await_deregs(const struct omh_cache *cache)
{
	const uint64_t begun = atomic_load(&cache->deregs_begun);
	uint64_t seen = 0, waited = 0;

	/* If the block passes to another cache meanwhile, both counts start again from zero. */
	for (uint64_t done; (done = atomic_load(&cache->deregs_done)) < begun &&
			    done < atomic_load(&cache->deregs_begun);
	     seen = done) {
		waited = done == seen ? waited : 0;
		if (!omh_wait_more(&waited))
			return false;
	}
	return true;
}

void omh_cache_forget(struct omh_cache *cache, struct omh_region *deregistered)
{
	if (!deregistered || omh_is_inherited(deregistered))
		return;
	for (struct omh_region *region = deregistered; region; region = region->next) {
		cache->locked.registered.regions--;
		cache->locked.registered.bytes -= omh_region_length(region);
		if (unlikely(
			    atomic_load_explicit(&omh_ref_of(region)->state, memory_order_relaxed)))
			omh_forget_users(region);
		region->list = OMH_NO_LIST;
		omh_region_free(&cache->set, region);
	}
	cache->locked.visitors--;
	if (unlikely(cache->set.regions.count > SPARE_MAX))
		omh_set_trim(&cache->set);
}

static OMH_OUTLINE void deregister_and_unlock(struct omh_cache *cache)
{
	struct omh_region *deregistered;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	deregistered = omh_cache_deregister(cache);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_mutex_lock(&cache->set.lock);
	omh_cache_forget(cache, deregistered);
	publish_and_unlock(cache);
}

void omh_cache_unlock(struct omh_cache *cache)
{
	if (omh_cache_list(cache, OMH_TO_DEREGISTER)->first)
		deregister_and_unlock(cache);
	else
		publish_and_unlock(cache);
}

/* The reference is gone, so by now the region may be recycled and the cache destroyed. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_ref *ref)
{
	struct omh_region *const region = omh_region_of(ref);

	if (!cache || omh_in_callback()) {
		omh_hold_undone(ref); /* no dereg from a hook */
		return;
	}
	pthread_mutex_lock(&cache->set.lock);
	if (omh_set_of(region) != &cache->set || atomic_load(&cache->set.kind) != OMH_SET_CACHE) {
		pthread_mutex_unlock(&cache->set.lock);
		return;
	}
	omh_cache_collect(cache);
	recheck(cache, region);
	omh_cache_unlock(cache);
}
