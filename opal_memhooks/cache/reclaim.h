/* The cache's lock, and the way out of a cache. */
#ifndef OMH_RECLAIM_H
#define OMH_RECLAIM_H

#include "cache/cache.h"

extern _Atomic uint64_t omh_barriers;
/* What counts against the limits of the caches that share the budget, as of their last unlock. */
extern _Atomic size_t omh_budget_used;

/* With the lock: takes over what hooks have invalidated, and what has become idle. */
void omh_cache_collect_slowly(struct omh_cache *cache);
static inline void omh_cache_collect(struct omh_cache *cache)
{
	if (atomic_load(&cache->set.stale) || atomic_load(&cache->set.recheck) ||
	    omh_cache_list(cache, OMH_AWAITING_BARRIER)->count)
		omh_cache_collect_slowly(cache);
}

static inline void omh_cache_lock(struct omh_cache *cache)
{
	pthread_mutex_lock(&cache->set.lock);
	omh_cache_collect(cache);
}

/* Deregisters what is invalid and idle, with the lock dropped. */
void omh_cache_unlock(struct omh_cache *cache);
/* lock, for a caller that has no call on this set under way. NULL, and unlocked, unless it is an
 * open cache whose registrar has these flags. */
struct omh_cache *omh_cache_enter(struct omh_region_set *set, uint64_t registrar_flags);
/* unlock in two halves, for a caller that cannot be cancelled and will take the lock again. */
struct omh_region *omh_cache_deregister(struct omh_cache *cache);
void omh_cache_forget(struct omh_cache *cache, struct omh_region *deregistered);

/* Any context, after a put on an invalid region. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_ref *ref);
/* With no lock: calls dereg, and frees what the region knew of a device. */
void omh_cache_drop_key(const struct omh_cache *cache, const struct omh_region *region);
/* With no lock: waits for the deregs that other threads have begun. False if they stall. */
bool omh_cache_await_deregs(const struct omh_cache *cache);

/* The rest need the lock. */

/* False if a hook was first, and will hand the region over. */
bool omh_cache_retire(struct omh_cache *cache, struct omh_region *region);
/* Makes the barrier that invalid regions await. */
void omh_cache_drain(struct omh_cache *cache);
/* Retires every idle region, and drains. */
void omh_cache_retire_idle(struct omh_cache *cache);

/* What counts against the limits. */
static inline struct omh_amount omh_cache_load(const struct omh_cache *cache)
{
	const struct omh_list *const lists = cache->set.lists;

	return (struct omh_amount){ lists[OMH_RESERVED].count + lists[OMH_CACHED].count +
					    lists[OMH_AWAITING_BARRIER].count +
					    lists[OMH_AWAITING_PUT].count,
				    lists[OMH_RESERVED].bytes + lists[OMH_CACHED].bytes +
					    lists[OMH_AWAITING_BARRIER].bytes +
					    lists[OMH_AWAITING_PUT].bytes };
}

/* The registrations that references keep. A guess, but exact while no thread gets or puts. */
struct omh_amount omh_cache_held(const struct omh_cache *cache);

#endif
