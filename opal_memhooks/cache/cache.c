#include "cache/cache.h"

#include <errno.h>
#include <sched.h>

#include "base/error.h"
#include "base/settings.h"
#include "cache/reclaim.h"
#include "cache/registrar.h"
#include "events/dispatcher.h"
#include "events/framework.h"
#include "regions/flight.h"
#include "regions/mark.h"

static void reset(struct omh_region_set *set)
{
	struct omh_cache *cache = (struct omh_cache *)set;

	cache->locked = (struct omh_cache_locked){ .hits_before = omh_sum_hits(set) };
	atomic_store(&cache->batches_done, 0);
	atomic_store(&cache->needs_barrier, false);
}

int omh_cache_create(const struct omh_cache_attr *attr, struct omh_cache **result)
{
	struct omh_registrar registrar;
	struct omh_cache_attr ours;
	struct omh_region_set *set;
	struct omh_cache *cache;
	int error;

	if ((error = OMH_STRUCT_READ(&ours, attr, omh_cache_attr, max_bytes)) ||
	    (error = omh_registrar_read(&registrar, ours.registrar)))
		return error;
	if (!result)
		return omh_error_null(__func__, "cache");
	error = omh_set_open(__func__, reset, &set);
	if (error)
		return error;

	cache = (struct omh_cache *)set;
	cache->registrar = registrar;
	cache->traced = omh_trace_is_on();
	cache->max_regions = ours.max_regions ? ours.max_regions : omh_settings.max_regions;
	cache->max_bytes = ours.max_bytes ? ours.max_bytes : omh_settings.max_bytes;
	atomic_store(&cache->fast_rights,
		     omh_has_barrier && !omh_components_must_settle() && !cache->traced ? OMH_RIGHTS
											: 0);
	atomic_store(&set->kind, OMH_SET_CACHE);
	*result = cache;
	return 0;
}

static size_t count_held(const struct omh_list *list)
{
	size_t held = 0;

	for (const struct omh_region *region = list->first; region; region = region->next)
		held += !omh_is_idle(region);
	return held;
}

int omh_cache_destroy(struct omh_cache *cache)
{
	const int error = omh_cache_check(__func__, cache);
	const struct omh_cache_locked *locked;
	size_t held;

	if (error)
		return error;
	locked = &cache->locked;
	pthread_mutex_lock(&cache->set.lock);
	held = locked->registering + count_held(&locked->cached) +
	       count_held(&locked->awaiting_barrier) + count_held(&locked->awaiting_put);
	pthread_mutex_unlock(&cache->set.lock);
	if (held)
		return omh_set_error(-EBUSY, "%s: references to %zu registrations are still out",
				     __func__, held);

	/* A hook may be about to hand over a region, and the last put may still be in dereg. */
	for (bool empty = false; !empty;) {
		atomic_store(&cache->set.recheck, OMH_EVERY_REGION);
		omh_cache_lock(cache);
		empty = !locked->regions;
		for (struct omh_region *region = locked->cached.first, *next; region;
		     region = next) {
			next = region->next;
			omh_cache_retire(cache, region);
		}
		omh_cache_drain(cache);
		if (empty) {
			atomic_store(&cache->fast_rights, 0);
			atomic_store(&cache->set.kind, OMH_SET_CLOSED);
		}
		omh_cache_unlock(cache);
		sched_yield();
	}
	omh_set_close(&cache->set);
	return 0;
}

int omh_cache_progress(struct omh_cache *cache)
{
	const int error = omh_cache_check(__func__, cache);

	if (error)
		return error;
	omh_components_settle_range(0, 0);
	if (atomic_load_explicit(&cache->set.stale, memory_order_relaxed) ||
	    atomic_load_explicit(&cache->set.recheck, memory_order_relaxed) ||
	    atomic_load_explicit(&cache->needs_barrier, memory_order_relaxed)) {
		omh_cache_lock(cache);
		omh_cache_drain(cache);
		omh_cache_unlock(cache);
	}
	return 0;
}

int omh_cache_flush(struct omh_cache *cache)
{
	const int error = omh_cache_check(__func__, cache);

	if (error)
		return error;
	omh_cache_lock(cache);
	for (struct omh_region *region = cache->locked.cached.first, *next; region; region = next) {
		next = region->next;
		if (omh_is_idle(region))
			omh_cache_retire(cache, region);
	}
	omh_cache_drain(cache);
	omh_cache_unlock(cache);
	return 0;
}

int omh_cache_invalidate(struct omh_cache *cache, const void *addr, size_t length)
{
	const struct omh_release release = { omh_untagged((uintptr_t)addr),
					     omh_untagged_end((uintptr_t)addr, length),
					     OMH_EVENT_PRECAUTION, omh_trace_invalidation };
	int error;

	if ((error = omh_cache_check(__func__, cache)) ||
	    (error = omh_check_range(__func__, addr, length)))
		return error;
	omh_invalidate_in(&cache->set, &release);
	return 0;
}

int omh_cache_read_stats(const struct omh_cache *cache, struct omh_cache_stats *stats)
{
	const int error = omh_cache_check(__func__, cache);
	struct omh_cache_stats ours;

	if (error)
		return error;
	omh_components_settle_range(0, 0);
	pthread_mutex_lock((pthread_mutex_t *)&cache->set.lock);
	ours = (struct omh_cache_stats){
		.hits = omh_sum_hits(&cache->set) - cache->locked.hits_before,
		.misses = cache->locked.misses,
		.invalidations = atomic_load(&cache->set.invalidations),
		.evictions = cache->locked.evictions,
		.regions = cache->locked.regions,
		.bytes = cache->locked.bytes,
	};
	pthread_mutex_unlock((pthread_mutex_t *)&cache->set.lock);
	return OMH_STRUCT_WRITE(stats, &ours, omh_cache_stats, bytes);
}

int omh_read_totals(struct omh_totals *totals)
{
	const struct omh_totals ours = { .barriers = atomic_load(&omh_barriers),
					 .arena_bytes = omh_arena_used() };

	return OMH_STRUCT_WRITE(totals, &ours, omh_totals, arena_bytes);
}
