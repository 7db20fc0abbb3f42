/* The bytes that all host caches of the process may pin between them. Not from a hook. */
#ifndef OMH_BUDGET_H
#define OMH_BUDGET_H

#include "cache/evict.h"
#include "cache/reclaim.h"

extern _Atomic size_t omh_idle_budget, omh_total_budget;

/* Both under the life-cycle lock. configure sets a new cache's limits on bytes, and update follows
 * each creation and destruction. */
void omh_budget_configure(struct omh_cache *cache, const struct omh_cache_attr *attr);
void omh_budget_update(void);

static inline size_t omh_bytes_allowed(size_t idle, size_t in_use, size_t total)
{
	return idle < total && in_use < total - idle ? idle + in_use : total;
}

/* With the cache's lock, for a miss of this length: what the other caches leave of the budget. */
static inline size_t omh_budget_left(const struct omh_cache *cache, size_t length)
{
	const size_t budget =
		omh_bytes_allowed(atomic_load_explicit(&omh_idle_budget, memory_order_relaxed),
				  cache->locked.all_in_use + length,
				  atomic_load_explicit(&omh_total_budget, memory_order_relaxed));
	const size_t others = atomic_load_explicit(&omh_budget_used, memory_order_relaxed) -
			      cache->locked.budget_share;

	return others < budget ? budget - others : 0;
}

/* The same: the least of that and the cache's own limits. */
static inline struct omh_amount omh_cache_limit(const struct omh_cache *cache, size_t length)
{
	const size_t own = omh_bytes_allowed(cache->limit.bytes, cache->locked.own_in_use + length,
					     cache->total_bytes);
	const size_t left = omh_budget_left(cache, length);

	return (struct omh_amount){ cache->limit.regions,
				    cache->budgeted && left < own ? left : own };
}

/* With the lock: whether a miss of this length fits beside all that is cached. */
static inline bool omh_budget_has_room(const struct omh_cache *cache, size_t length)
{
	const size_t wanted = omh_cache_load(cache).bytes + length;
	const size_t others = atomic_load_explicit(&omh_budget_used, memory_order_relaxed) -
			      cache->locked.budget_share;

	return wanted <= cache->limit.bytes &&
	       others + wanted <= atomic_load_explicit(&omh_idle_budget, memory_order_relaxed);
}

/* With the lock: the bytes of the cached regions that have a reference out. It walks them all. */
size_t omh_cache_in_use(struct omh_cache *cache);
/* With the lock, which it may drop, before a miss of this length makes room in its own cache. */
void omh_budget_claim(struct omh_cache *cache, size_t length);

/*
 * With no lock. Both have the other caches of the same kind of memory deregister what is invalid,
 * and then up to this many bytes that are idle, and give the bytes that went. The first takes the
 * coldest regions, and stops once this cache has enough that are as cold.
 */
size_t omh_colder_give_way(struct omh_cache *cache, size_t bytes);
size_t omh_others_give_way(const struct omh_cache *cache, size_t bytes);
/* With the cache's lock: gives up what others needed while they could not take it. */
static inline void omh_cache_pay(struct omh_cache *cache)
{
	if (likely(!atomic_load_explicit(&cache->owed, memory_order_relaxed)))
		return;
	if (cache->owed_coldness)
		omh_cache_shed_cold(cache, atomic_exchange(&cache->owed, 0), cache->owed_coldness);
	else
		omh_cache_shed(cache, atomic_exchange(&cache->owed, 0));
}

/* With no lock: what references keep, or all that is registered, in this cache and in the others.
 */
void omh_census(const struct omh_cache *cache, bool held_only, struct omh_amount *own,
		struct omh_amount *others);
/* With no lock: waits for the deregs under way in those caches, unless they have stalled or then
 * do. Gives a count that changes with each dereg. */
uint64_t omh_await_every_dereg(const struct omh_cache *cache, bool *stalled);

#endif
