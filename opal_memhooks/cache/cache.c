/* A cache's life, and the calls on the whole of one. Not from a hook, but for invalidate. */
#include "cache/cache.h"

#include <errno.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/settings.h"
#include "base/wait.h"
#include "cache/budget.h"
#include "cache/device.h"
#include "cache/evict.h"
#include "cache/progress.h"
#include "cache/registrar.h"
#include "events/dispatcher.h"
#include "events/framework.h"
#include "regions/bypassed.h"

#define WAKES ((unsigned)OMH_CACHE_BACKGROUND | OMH_CACHE_WAKE)

static void reset(struct omh_region_set *set)
{
	struct omh_cache *const cache = (struct omh_cache *)set;

	cache->locked = (struct omh_cache_locked){ .hits_before = omh_sum_hits(set) };
	atomic_store(&cache->unproven, 0);
	atomic_store(&cache->deregs_begun, 0);
	atomic_store(&cache->deregs_done, 0);
	/* After a fork the descriptor is the parent's. */
	atomic_fetch_and(&set->wakes, ~(unsigned)OMH_CACHE_WAKE);
	atomic_store(&cache->owed, 0);
	atomic_store(&cache->needs_barrier, false);
}

static bool can_signal(int fd)
{
	const int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && flags & O_NONBLOCK && (flags & O_ACCMODE) != O_RDONLY;
}

static int check_attr(const struct omh_cache_attr *attr, const struct omh_registrar *registrar)
{
	const char *fault = NULL;

	if (attr->flags & ~(WAKES | OMH_CACHE_SIMULATED | OMH_CACHE_WHOLE_LIMIT))
		fault = "it has unknown flags";
	else if (attr->extra_access % OMH_RIGHTS)
		fault = "extra_access has one of the four rights, which each get asks for itself";
	else if (attr->flags & OMH_CACHE_BACKGROUND &&
		 !(registrar->flags & OMH_REGISTRAR_DEREG_ANYWHERE))
		fault = "OMH_CACHE_BACKGROUND needs a registrar with OMH_REGISTRAR_DEREG_ANYWHERE";
	else if (attr->flags & OMH_CACHE_WAKE && !can_signal(attr->wake_fd))
		fault = "wake_fd must be open for writing and non-blocking, since hooks write to it";
	return fault ? omh_set_error(-EINVAL, "omh_cache_create: the attributes are wrong: %s",
				     fault)
		     : 0;
}

static size_t first_of(size_t choice, size_t otherwise)
{
	return choice ? choice : otherwise;
}

static size_t larger(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* Under the life-cycle lock. */
static void configure(struct omh_cache *cache, const struct omh_cache_attr *attr)
{
	const bool simulated = attr->flags & OMH_CACHE_SIMULATED;
	bool fenced;

	cache->given_device = attr->device;
	cache->budgeted = !attr->device && !simulated;
	cache->traced = omh_trace_is_on() && !simulated;
	cache->extra_access = attr->extra_access;
	cache->alignment =
		larger(omh_page_size, larger(cache->registrar.alignment, cache->device.alignment));
	cache->registrar.max_length = first_of(cache->registrar.max_length, SIZE_MAX);
	cache->plain_length = cache->budgeted && cache->alignment == omh_page_size
				      ? cache->registrar.max_length
				      : 0;
	cache->limit.regions = first_of(attr->max_regions, omh_settings.max_regions);
	omh_budget_configure(cache, attr);
	fenced = !omh_has_barrier || cache->traced;
	atomic_store(&cache->fenced, fenced);
	atomic_store(&cache->fast_rights, fenced || attr->device ? 0 : OMH_RIGHTS);
	atomic_store(&cache->flushes_at_fork,
		     !attr->device && cache->registrar.flags & OMH_REGISTRAR_DONTFORK);
	atomic_store(&cache->set.simulated, simulated);
	cache->set.wake_fd = attr->wake_fd;
	atomic_store(&cache->set.wakes, attr->flags & WAKES);
	atomic_store(&cache->set.kind, OMH_SET_CACHE);
}

int omh_cache_create(const struct omh_cache_attr *attr, struct omh_cache **result)
{
	struct omh_device device = { 0 };
	struct omh_registrar registrar;
	struct omh_cache_attr ours;
	struct omh_region_set *set;
	struct omh_cache *cache;
	int error;

	if ((error = OMH_STRUCT_READ(&ours, attr, omh_cache_attr, max_bytes)) ||
	    (error = omh_registrar_read(&registrar, ours.registrar)) ||
	    (error = check_attr(&ours, &registrar)) ||
	    (ours.device && (error = omh_device_read(&device, ours.device))))
		return error;
	if (!result)
		return omh_error_null(__func__, "cache");
	error = omh_set_open(__func__, reset, &set);
	if (error)
		return error;

	cache = (struct omh_cache *)set;
	cache->registrar = registrar;
	cache->device = device;
	omh_lock();
	configure(cache, &ours);
	if (cache->budgeted)
		omh_components_use();
	omh_budget_update();
	omh_unlock();
	if (ours.flags & OMH_CACHE_BACKGROUND && (error = omh_background_start()))
		omh_cache_destroy(cache);
	else
		*result = cache;
	return error;
}

/* For as long as deregistrations go on, and then for the patience. */
static bool wait_more(const struct omh_cache *cache, uint64_t *seen, uint64_t *waited)
{
	const uint64_t now = atomic_load(&cache->deregs_done);

	*waited = now == *seen ? *waited : 0;
	*seen = now;
	return omh_wait_more(waited);
}

static int refuse_busy(const char *function)
{
	return omh_set_error(
		-EBUSY,
		"%s: another thread has been inside this cache's dereg for a second, perhaps waiting for a lock of the caller's",
		function);
}

/* Changes nothing. The last put, or another cache's miss, may still be in dereg. */
static int await_quiet(const char *function, struct omh_cache *cache, bool abandon)
{
	uint64_t seen = 0, waited = 0;
	size_t held, visitors;

	do {
		pthread_mutex_lock(&cache->set.lock);
		held = cache->locked.registering + (abandon ? 0 : omh_cache_held(cache).regions);
		visitors = cache->locked.visitors;
		pthread_mutex_unlock(&cache->set.lock);
		if (held)
			return omh_set_error(-EBUSY,
					     "%s: references to %zu registrations are still out",
					     function, held);
		if (!visitors)
			return 0;
		if (omh_registrar_calls.depth && omh_registrar_calls.set == cache->set.id + 1)
			return omh_set_error(
				-EDEADLK, "%s cannot be called from inside the cache's own dereg",
				function);
	} while (wait_more(cache, &seen, &waited));
	return refuse_busy(function);
}

/* Under the lock, which it drops meanwhile. Their references may yet be put, so these regions are
 * never recycled. */
static void deregister_held(struct omh_cache *cache)
{
	struct omh_region *region;

	while ((region = omh_cache_list(cache, OMH_AWAITING_PUT)->first) ||
	       (region = omh_cache_list(cache, OMH_UNCACHED)->first)) {
		omh_region_move(&cache->set, region, OMH_NO_LIST);
		atomic_store(&region->set, OMH_NO_SET);
		cache->locked.registered.regions--;
		cache->locked.registered.bytes -= omh_region_length(region);
		pthread_mutex_unlock(&cache->set.lock);
		omh_cache_drop_key(cache, region);
		pthread_mutex_lock(&cache->set.lock);
	}
}

/* Gives whether it found the cache empty, and so closed it. */
static bool empty_or_close(struct omh_cache *cache, bool abandon)
{
	bool empty;

	atomic_store(&cache->set.recheck, OMH_EVERY_REGION);
	omh_cache_lock(cache);
	for (struct omh_region *region = omh_cache_list(cache, OMH_CACHED)->first, *next; region;
	     region = next) {
		next = region->next;
		omh_cache_retire(cache, region);
	}
	omh_cache_drain(cache);
	if (abandon)
		deregister_held(cache);
	empty = !cache->locked.registered.regions && !cache->locked.visitors;
	if (empty) {
		atomic_store(&cache->fast_rights, 0);
		atomic_store(&cache->flushes_at_fork, false);
		atomic_store(&cache->set.kind, OMH_SET_CLOSED);
	}
	omh_cache_unlock(cache);
	return empty;
}

/* Pairs with omh_set_wake(). */
static void stop_waking(struct omh_region_set *set)
{
	uint64_t waited = 0;

	if (atomic_exchange(&set->wakes, 0) & OMH_CACHE_BACKGROUND)
		omh_os_ring(&omh_background_bell);
	while (atomic_load(&set->hooks_inside) && omh_wait_more(&waited))
		;
}

static int destroy(const char *function, struct omh_cache *cache, bool abandon)
{
	uint64_t seen = 0, waited = 0;
	int error;

	if ((error = omh_cache_check(function, cache)) ||
	    (error = await_quiet(function, cache, abandon)))
		return error;
	/* After two rounds only a hook that has yet to hand a region over, or a visitor, is left.
	 */
	for (unsigned round = 0; !empty_or_close(cache, abandon); round++)
		if (round && !wait_more(cache, &seen, &waited))
			return refuse_busy(function);
	stop_waking(&cache->set);
	omh_lock();
	omh_budget_update();
	omh_unlock();
	omh_set_close(&cache->set);
	return 0;
}

int omh_cache_destroy(struct omh_cache *cache)
{
	return destroy(__func__, cache, false);
}

int omh_cache_abandon(struct omh_cache *cache)
{
	return destroy(__func__, cache, true);
}

int omh_cache_flush(struct omh_cache *cache)
{
	const int error = omh_cache_check(__func__, cache);

	if (error)
		return error;
	omh_cache_lock(cache);
	omh_cache_retire_idle(cache);
	omh_cache_unlock(cache);
	return 0;
}

int omh_cache_evict(struct omh_cache *cache, size_t bytes)
{
	const int error = omh_cache_check(__func__, cache);
	size_t freed;

	if (error)
		return error;
	omh_cache_lock(cache);
	freed = omh_cache_shed(cache, bytes);
	omh_cache_unlock(cache);
	return freed || !bytes ? 0 : omh_set_error(-ENOENT, "omh_cache_evict: no region is idle");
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
	omh_mark_range(&cache->set, &release);
	return 0;
}

/* Under the lock, so that hooks can only add to the front. */
static uint64_t count_stale(const struct omh_cache *cache)
{
	uint64_t count = 0;

	for (const struct omh_region *r = atomic_load(&cache->set.stale); r; r = r->next_stale)
		count++;
	return count;
}

int omh_cache_read_stats(const struct omh_cache *cache, struct omh_cache_stats *stats)
{
	const int error = omh_cache_check(__func__, cache);
	struct omh_cache_stats ours;

	if (error)
		return error;
	omh_components_settle(0, 0);
	pthread_mutex_lock((pthread_mutex_t *)&cache->set.lock);
	ours = (struct omh_cache_stats){
		.hits = omh_sum_hits(&cache->set) - cache->locked.hits_before,
		.misses = cache->locked.misses,
		.invalidations = cache->locked.invalidations + count_stale(cache),
		.evictions = cache->locked.evictions,
		.regions = cache->locked.registered.regions,
		.bytes = cache->locked.registered.bytes,
		.unproven = atomic_load(&cache->unproven),
	};
	pthread_mutex_unlock((pthread_mutex_t *)&cache->set.lock);
	return OMH_STRUCT_WRITE(stats, &ours, omh_cache_stats, bytes);
}

int omh_read_totals(struct omh_totals *totals)
{
	static const char *const names[] = { "uncached", "guarded", "clear" };
	struct omh_totals ours = {
		.barriers = atomic_load(&omh_barriers),
		.arena_bytes = omh_arena_used(),
		.stale_prevented = atomic_load(&omh_stale_prevented),
		.malloc_releases = atomic_load(&omh_malloc_releases),
		.malloc_released_bytes = atomic_load(&omh_malloc_released_bytes),
	};

	omh_read_unproven(&ours);
	ours.level = omh_level_read(ours.level_cause, sizeof(ours.level_cause));
	ours.level_name = names[ours.level];
	return OMH_STRUCT_WRITE(totals, &ours, omh_totals, arena_bytes);
}
