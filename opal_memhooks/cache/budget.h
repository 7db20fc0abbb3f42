/* The bytes that all host caches of the process may pin between them. Not from a hook. */
#ifndef OMH_BUDGET_H
#define OMH_BUDGET_H

#include "cache/evict.h"
#include "cache/reclaim.h"

extern _Atomic size_t omh_budget;
/* After a cache was created or destroyed. Under the life-cycle lock. */
void omh_budget_update(void);

/* With the cache's lock: its own limit, or what the other caches leave of the budget. */
static inline struct omh_amount omh_cache_limit(const struct omh_cache *cache)
{
	const size_t budget = atomic_load_explicit(&omh_budget, memory_order_relaxed);
	const size_t others = atomic_load_explicit(&omh_budget_used, memory_order_relaxed) -
			      cache->locked.budget_share;
	const size_t left = others < budget ? budget - others : 0;
	struct omh_amount limit = cache->limit;

	if (cache->budgeted && left < limit.bytes)
		limit.bytes = left;
	return limit;
}

/* With no lock: has the other caches of the same kind of memory deregister what is invalid, and up
 * to this many bytes that are idle, or only of those that are cold. Gives the bytes that went. */
size_t omh_others_give_way(const struct omh_cache *cache, size_t bytes, bool cold_only);
/* With the cache's lock: gives up what others needed while they could not take it. */
static inline void omh_cache_pay(struct omh_cache *cache)
{
	if (likely(!atomic_load_explicit(&cache->owed, memory_order_relaxed)))
		return;
	if (atomic_exchange(&cache->owes_warm, false))
		omh_cache_shed(cache, atomic_exchange(&cache->owed, 0));
	else
		omh_cache_shed_cold(cache, atomic_exchange(&cache->owed, 0));
}

/* With no lock: what references keep, or all that is registered, in this cache and in the others.
 */
void omh_census(const struct omh_cache *cache, bool held_only, struct omh_amount *own,
		struct omh_amount *others);
/* With no lock: waits for the deregs under way in those caches, unless they have stalled or then
 * do. Gives a count that changes with each dereg. */
uint64_t omh_await_every_dereg(const struct omh_cache *cache, bool *stalled);

#endif
