/*
 * A registrar's own limits, which the cache learns only by being refused. Never from a hook. No
 * wait here is unbounded, since the caller may hold a lock that another thread's dereg needs.
 */
#include "cache/shortage.h"

#include <errno.h>

#include "base/os.h"
#include "base/wait.h"
#include "cache/budget.h"
#include "cache/evict.h"
#include "cache/registrar.h"

#define ATTEMPTS_MAX 64
/* Some deregs free their pages later. The pauses for that grow fourfold, between these. */
#define PAUSE_FIRST (OMH_MILLISECOND / 4)
#define PAUSE_LAST (64 * OMH_MILLISECOND)
#define FUTILE_WAITS_MAX 5
/* Misses that evict to stay under the ceiling, before one finds out whether it still stands. */
#define CEILING_USES 16
/* Others in the process may pin too, so a refusal says little of the time after this. */
#define REFUSAL_HOLDS_NS (1000 * OMH_MILLISECOND)

static bool is_shortage(int error)
{
	return error == -ENOMEM || error == -ENOSPC || error == -EAGAIN;
}

static struct omh_amount in_process(const struct omh_cache *cache, bool held_only)
{
	struct omh_amount own, others;

	omh_census(cache, held_only, &own, &others);
	return (struct omh_amount){ own.regions + others.regions, own.bytes + others.bytes };
}

/* Whether the request would be refused even if every idle region were gone. */
static bool cannot_fit(struct omh_cache *cache, const struct omh_request *request, int error)
{
	struct omh_cache_locked seen;
	struct omh_amount held;

	pthread_mutex_lock(&cache->set.lock);
	seen = cache->locked;
	pthread_mutex_unlock(&cache->set.lock);
	if (request->length > cache->registrar.max_length)
		return true;
	/* A registrar that has been past the locked-memory limit is not bound by it. One that has
	 * not may only be out of keys, so now and then one region goes, to see. */
	if (error == -ENOMEM && cache->budgeted && request->length > seen.peak_bytes &&
	    request->length > omh_os_pin_limit() && seen.peak_bytes <= omh_os_pin_limit()) {
		if (omh_now() >= seen.next_trial) {
			omh_cache_lock(cache);
			cache->locked.next_trial = omh_now() + REFUSAL_HOLDS_NS;
			omh_cache_evict_one(cache);
			omh_cache_unlock(cache);
		}
		return true;
	}
	if (request->length < seen.refused_length || omh_now() >= seen.refused_until)
		return false;
	held = in_process(cache, true);
	return held.regions >= seen.refused_beside.regions &&
	       held.bytes + request->length >= seen.refused_beside.bytes + seen.refused_length;
}

/* Nothing is left to free. Unless another thread got in the way, the like need not try again. */
static void remember_refusal(struct omh_cache *cache, const struct omh_request *request)
{
	const struct omh_amount beside = in_process(cache, false);

	pthread_mutex_lock(&cache->set.lock);
	if (!cache->locked.registering && !cache->locked.visitors) {
		cache->locked.refused_beside = beside;
		cache->locked.refused_length = request->length;
		cache->locked.refused_until = omh_now() + REFUSAL_HOLDS_NS;
	}
	pthread_mutex_unlock(&cache->set.lock);
}

/* The invalid and the colder of other caches go first, then our own idle regions, then theirs. */
static bool shed(struct omh_cache *cache, size_t bytes, struct omh_shortage *shortage)
{
	size_t freed = omh_colder_give_way(cache, bytes), own;

	omh_cache_lock(cache);
	own = omh_cache_shed(cache, bytes > freed ? bytes - freed : 0);
	omh_cache_unlock(cache);
	shortage->is_at_ceiling |= own != 0;
	freed += own;
	if (freed < bytes)
		freed += omh_others_give_way(cache, bytes - freed);
	return freed;
}

/* Another thread's dereg is worth waiting for, unless it could be waiting for this one. */
static bool has_deregistered(const struct omh_cache *cache, struct omh_shortage *shortage)
{
	const uint64_t before = shortage->deregistrations;

	shortage->stalled |= omh_registrar_calls.depth != 0;
	shortage->deregistrations = omh_await_every_dereg(cache, &shortage->stalled);
	return shortage->deregistrations != before;
}

static bool pause_again(struct omh_shortage *shortage, unsigned futile_waits)
{
	shortage->pause = shortage->pause ? 4 * shortage->pause : PAUSE_FIRST;
	if (shortage->pause > PAUSE_LAST >> 2 * futile_waits) {
		shortage->pause = 0;
		return false;
	}
	omh_sleep(shortage->pause);
	return true;
}

static bool try_something(struct omh_cache *cache, const struct omh_request *request,
			  struct omh_shortage *shortage)
{
	unsigned futile_waits;

	pthread_mutex_lock(&cache->set.lock);
	futile_waits = cache->locked.futile_waits;
	if (shortage->attempts == 1)
		shortage->fitted = cache->locked.registered;
	pthread_mutex_unlock(&cache->set.lock);

	/* As much has gone as is needed, so wait before more does. Where that keeps proving futile,
	 * as when small regions pin whole huge pages, the wait shrinks to nothing. */
	if (shortage->freed && !shortage->has_waited) {
		if (pause_again(shortage, futile_waits))
			return true;
		shortage->has_waited = true;
		shortage->freed = futile_waits;
	}
	if (!shortage->pause) {
		shortage->to_shed += shortage->to_shed < SIZE_MAX / 4 ? shortage->to_shed : 0;
		shortage->to_shed = shortage->to_shed ? shortage->to_shed : request->length;
		if (shed(cache, shortage->to_shed, shortage))
			return shortage->freed = true;
		if (has_deregistered(cache, shortage) || shortage->attempts == 1)
			return true;
	}
	/* The last resort is the whole wait. */
	return shortage->freed && pause_again(shortage, 0);
}

static void name_holders(const struct omh_cache *cache, int error)
{
	struct omh_amount own, others;

	omh_census(cache, false, &own, &others);
	omh_set_error(
		error,
		"%s; this cache has %zu KiB in %zu registrations, and the process's other caches %zu KiB",
		omh_last_error(), own.bytes >> 10, own.regions, others.bytes >> 10);
}

bool omh_shortage_retry(struct omh_cache *cache, const struct omh_request *request, int error,
			struct omh_shortage *shortage)
{
	if (!is_shortage(error))
		return false;
	if (!shortage->attempts)
		shortage->may_evict = !request->exact && !cannot_fit(cache, request, error);
	if (!shortage->may_evict) {
		/* What is invalid can go at no loss. */
		if (!shortage->attempts++ && (shed(cache, 0, shortage) || !request->exact))
			return true;
	} else if (++shortage->attempts <= ATTEMPTS_MAX) {
		if (try_something(cache, request, shortage))
			return true;
		if (!shortage->stalled)
			remember_refusal(cache, request);
	}
	name_holders(cache, error);
	return false;
}

void omh_shortage_over(struct omh_cache *cache, const struct omh_shortage *shortage)
{
	struct omh_cache_locked *const locked = &cache->locked;

	pthread_mutex_lock(&cache->set.lock);
	if (shortage->pause)
		locked->futile_waits = 0;
	else if (shortage->has_waited && locked->futile_waits < FUTILE_WAITS_MAX)
		locked->futile_waits++;
	if (shortage->is_at_ceiling && (shortage->freed || shortage->has_waited)) {
		const struct omh_amount before = shortage->fitted, after = locked->registered;

		locked->ceiling.regions =
			before.regions > after.regions ? before.regions : after.regions;
		locked->ceiling.bytes = before.bytes > after.bytes ? before.bytes : after.bytes;
		locked->ceiling_uses = CEILING_USES;
	}
	pthread_mutex_unlock(&cache->set.lock);
}

void omh_shortage_avoid(struct omh_cache *cache)
{
	const uint64_t before = cache->locked.evictions;

	/* A request that is past the ceiling by itself may well be refused whatever is evicted. */
	if (omh_cache_list(cache, OMH_RESERVED)->bytes > cache->locked.ceiling.bytes / 4)
		return;
	omh_cache_make_room(cache, cache->locked.ceiling);
	cache->locked.ceiling_uses -= cache->locked.evictions != before;
}
