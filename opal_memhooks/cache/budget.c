/* What one cache asks of the others. Never from a hook, and never with two caches' locks. */
#include "cache/budget.h"

#include "base/settings.h"
#include "cache/evict.h"
#include "cache/registrar.h"
#include "regions/mark.h"

_Atomic size_t omh_budget;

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

/* A program that names a larger limit for a cache knows better than the default. */
void omh_budget_update(void)
{
	size_t budget = 0, caches = 0;

	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *const cache = (struct omh_cache *)atomic_load(&omh_sets[id]);

		if (atomic_load(&cache->set.kind) == OMH_SET_CACHE && cache->budgeted) {
			budget = cache->limit.bytes > budget ? cache->limit.bytes : budget;
			caches++;
		}
	}
	if (caches > 1 && budget < omh_settings_budget())
		budget = omh_settings_budget();
	atomic_store(&omh_budget, budget);
}

static size_t ask(struct omh_cache *other, size_t bytes, bool cold_only)
{
	/* Inside a registrar, the other cache may be the one that called it. */
	const bool may_dereg =
		other->registrar.flags & OMH_REGISTRAR_DEREG_ANYWHERE && !omh_registrar_calls.depth;
	size_t freed;

	if (!cold_only)
		omh_set_trim(&other->set);
	if (!may_dereg) {
		if (other->locked.registered.bytes && bytes) {
			atomic_store(&other->owes_warm, other->owes_warm || !cold_only);
			if (atomic_load(&other->owed) < bytes)
				atomic_store(&other->owed, bytes);
			omh_set_wake(&other->set);
		}
		pthread_mutex_unlock(&other->set.lock);
		return 0;
	}
	omh_cache_collect(other);
	freed = cold_only ? omh_cache_shed_cold(other, bytes) : omh_cache_shed(other, bytes);
	if (!cold_only)
		omh_set_trim(&other->set);
	omh_cache_unlock(other);
	return freed;
}

size_t omh_others_give_way(const struct omh_cache *cache, size_t bytes, bool cold_only)
{
	size_t freed = 0;

	for (unsigned id = atomic_load(&omh_sets_used); id-- && (!bytes || freed < bytes);) {
		struct omh_cache *const other = id == cache->set.id ? NULL : lock_rival(cache, id);

		if (other)
			freed += ask(other, bytes > freed ? bytes - freed : 0, cold_only);
	}
	return freed;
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
