/* What one cache asks of the others. Never from a hook, and never with two caches' locks. */
#include "cache/budget.h"

#include "base/pin_budget.h"
#include "base/settings.h"
#include "cache/evict.h"
#include "cache/registrar.h"
#include "regions/mark.h"

/* What is in use is counted again once misses have asked for this fraction of the budget. */
#define COUNTS_PER_BUDGET 16

_Atomic size_t omh_idle_budget, omh_total_budget;

/* Locked, without collecting. NULL unless it is an open cache that draws on the same memory. */
static struct omh_cache *lock_rival(const struct omh_cache *cache, unsigned id)
{
	struct omh_cache *const other = (struct omh_cache *)atomic_load(&omh_sets[id]);

	pthread_mutex_lock(&other->set.lock);
	if (atomic_load(&other->set.kind) == OMH_SET_CACHE &&
	    (id == cache->set.id || (!omh_is_simulated(cache) && !omh_is_simulated(other) &&
				     other->given_device == cache->given_device)))
		return other;
	pthread_mutex_unlock(&other->set.lock);
	return NULL;
}

static size_t larger(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* A limit that somebody has named bounds what is in use too. */
static struct omh_budget process_budget(const struct omh_cache *cache, uint64_t flags)
{
	if (omh_settings.max_bytes)
		return (struct omh_budget){ omh_settings.max_bytes, omh_settings.max_bytes };
	return omh_default_budget(cache->registrar.flags, flags);
}

void omh_budget_configure(struct omh_cache *cache, const struct omh_cache_attr *attr)
{
	const size_t named = attr->max_bytes ? attr->max_bytes : cache->device.max_bytes;
	const struct omh_budget budget = named ? (struct omh_budget){ named, named }
					 : cache->budgeted
						 ? process_budget(cache, attr->flags)
						 : (struct omh_budget){ SIZE_MAX, SIZE_MAX };

	cache->limit.bytes = budget.idle;
	cache->total_bytes = budget.total;
}

/* A program that names a larger limit for a cache knows better than the default. */
void omh_budget_update(void)
{
	struct omh_budget budget = { 0, 0 };
	const struct omh_cache *first = NULL;
	size_t caches = 0;

	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		const struct omh_cache *const cache =
			(struct omh_cache *)atomic_load(&omh_sets[id]);

		if (atomic_load(&cache->set.kind) == OMH_SET_CACHE && cache->budgeted) {
			budget.idle = larger(budget.idle, cache->limit.bytes);
			budget.total = larger(budget.total, cache->total_bytes);
			first = cache;
			caches++;
		}
	}
	if (caches > 1) {
		const struct omh_budget least = process_budget(first, 0);

		budget.idle = larger(budget.idle, least.idle);
		budget.total = larger(budget.total, least.total);
	}
	atomic_store(&omh_idle_budget, budget.idle);
	atomic_store(&omh_total_budget, budget.total);
}

/* Inside a registrar, the other cache may be the one that called it. */
static bool may_dereg_for(const struct omh_cache *other)
{
	return other->registrar.flags & OMH_REGISTRAR_DEREG_ANYWHERE && !omh_registrar_calls.depth;
}

/* Has a locked cache give up regions that are colder than this, or with 0 any, and unlocks it. */
static size_t ask(struct omh_cache *other, size_t bytes, uint32_t coldness)
{
	size_t freed;

	if (!coldness)
		omh_set_trim(&other->set);
	if (!may_dereg_for(other)) {
		if (other->locked.registered.bytes && bytes) {
			if (!atomic_load(&other->owed) || coldness < other->owed_coldness)
				other->owed_coldness = coldness;
			atomic_store(&other->owed, larger(atomic_load(&other->owed), bytes));
			omh_set_wake(&other->set);
		}
		pthread_mutex_unlock(&other->set.lock);
		return 0;
	}
	omh_cache_collect(other);
	freed = coldness ? omh_cache_shed_cold(other, bytes, coldness)
			 : omh_cache_shed(other, bytes);
	if (!coldness)
		omh_set_trim(&other->set);
	omh_cache_unlock(other);
	return freed;
}

size_t omh_others_give_way(const struct omh_cache *cache, size_t bytes)
{
	size_t freed = 0;

	for (unsigned id = atomic_load(&omh_sets_used); id-- && freed < bytes;) {
		struct omh_cache *const other = id == cache->set.id ? NULL : lock_rival(cache, id);

		if (other)
			freed += ask(other, bytes - freed, 0);
	}
	return freed;
}

struct ranking {
	unsigned id; /* of the other cache that has the coldest region */
	uint32_t coldest;
};

/* On the way it deregisters what is invalid, and gives those bytes. A cache that has yet to give up
 * what was last asked of it is left out. */
static size_t rank_others(const struct omh_cache *cache, struct ranking *ranking)
{
	size_t freed = 0;

	*ranking = (struct ranking){ 0 };
	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *const other = id == cache->set.id ? NULL : lock_rival(cache, id);
		uint32_t coldness;

		if (!other)
			continue;
		if (may_dereg_for(other))
			omh_cache_collect(other);
		coldness = atomic_load(&other->owed) && !may_dereg_for(other)
				   ? 0
				   : omh_cache_coldness(other);
		freed += ask(other, 0, UINT32_MAX);
		if (coldness > ranking->coldest)
			*ranking = (struct ranking){ id, coldness };
	}
	return freed;
}

size_t omh_colder_give_way(struct omh_cache *cache, size_t bytes)
{
	size_t freed = 0;

	for (unsigned futile = 0; futile < atomic_load(&omh_sets_used);) {
		struct omh_cache *other;
		struct ranking ranking;
		size_t own, more;

		freed += rank_others(cache, &ranking);
		if (freed >= bytes || ranking.coldest <= OMH_HOT)
			break;
		pthread_mutex_lock(&cache->set.lock);
		own = omh_cache_cold_bytes(cache, bytes - freed, ranking.coldest - 1);
		pthread_mutex_unlock(&cache->set.lock);
		if (own >= bytes - freed || !(other = lock_rival(cache, ranking.id)))
			break;
		/* Regions that are about as cold go together, which keeps the rounds few. */
		more = ask(other, bytes - freed - own,
			   (uint32_t)larger(OMH_HOT, ranking.coldest / 2));
		futile += !more;
		if ((freed += more) + own >= bytes)
			break;
	}
	return freed;
}

size_t omh_cache_in_use(struct omh_cache *cache)
{
	size_t bytes = 0;

	for (const struct omh_region *r = omh_cache_list(cache, OMH_CACHED)->first; r; r = r->next)
		bytes += omh_is_idle(r) ? 0 : omh_region_length(r);
	return bytes;
}

/* Called with the lock, which it drops meanwhile. */
static void count_in_use(struct omh_cache *cache)
{
	const size_t own = omh_cache_in_use(cache);
	size_t all = own;

	omh_cache_unlock(cache);
	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *const other = id == cache->set.id ? NULL : lock_rival(cache, id);

		if (other) {
			all += omh_cache_in_use(other);
			pthread_mutex_unlock(&other->set.lock);
		}
	}
	omh_cache_lock(cache);
	cache->locked.own_in_use = own;
	cache->locked.all_in_use = all;
	cache->locked.missed_since_count = 0;
}

/* A put tells the cache nothing, so only a walk finds what is in use. It is made only when idle
 * regions may be over their budget, and seldom enough that the misses pay for it. */
static bool is_count_due(const struct omh_cache *cache)
{
	const size_t idle = atomic_load_explicit(&omh_idle_budget, memory_order_relaxed);

	return cache->total_bytes > cache->limit.bytes &&
	       (omh_cache_load(cache).bytes > cache->limit.bytes ||
		atomic_load_explicit(&omh_budget_used, memory_order_relaxed) > idle) &&
	       (cache->locked.missed_since_count >= idle / COUNTS_PER_BUDGET ||
		omh_cache_load(cache).regions < COUNTS_PER_BUDGET);
}

void omh_budget_claim(struct omh_cache *cache, size_t length)
{
	size_t left, wanted;

	if (!cache->budgeted)
		return;
	if (unlikely(is_count_due(cache)))
		count_in_use(cache);
	cache->locked.missed_since_count += length;
	left = omh_budget_left(cache, length);
	wanted = omh_cache_load(cache).bytes + length;
	/* Alone, or held back by its own limit, it has nothing to ask of others. */
	if (likely(left >= wanted) ||
	    atomic_load_explicit(&omh_budget_used, memory_order_relaxed) ==
		    cache->locked.budget_share ||
	    left > omh_cache_limit(cache, length).bytes)
		return;
	omh_cache_unlock(cache);
	if ((left += omh_colder_give_way(cache, wanted - left)) < length)
		omh_others_give_way(cache, length - left);
	omh_cache_lock(cache);
}

void omh_census(const struct omh_cache *cache, bool held_only, struct omh_amount *own,
		struct omh_amount *others)
{
	*own = *others = (struct omh_amount){ 0, 0 };
	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *const other = lock_rival(cache, id);
		struct omh_amount *const sum = id == cache->set.id ? own : others;
		struct omh_amount amount;

		if (!other)
			continue;
		amount = held_only ? omh_cache_held(other) : other->locked.registered;
		pthread_mutex_unlock(&other->set.lock);
		sum->regions += amount.regions;
		sum->bytes += amount.bytes;
	}
}

uint64_t omh_await_every_dereg(const struct omh_cache *cache, bool *stalled)
{
	uint64_t done = 0;

	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *const other = lock_rival(cache, id);

		if (!other)
			continue;
		pthread_mutex_unlock(&other->set.lock);
		*stalled = *stalled || !omh_cache_await_deregs(other);
		done += atomic_load(&other->deregs_done);
	}
	return done;
}
