/* Registering: what to merge, whether to keep it, and what to do when reg fails. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "cache/lookup.h"
#include "cache/miss.h"
#include "cache/reclaim.h"
#include "events/framework.h"
#include "events/host_memory.h"

/*
 * A merge registers old pages again, so a sliding window would cost quadratic time. Each miss
 * therefore earns credit, in bytes, and each merge spends its length: all merging costs at most
 * MERGE_FACTOR times what having no cache would. A registration's fixed cost is about that of
 * pinning FIXED_COST bytes.
 */
#define MERGE_FACTOR 4
#define FIXED_COST ((size_t)256 << 10)

#define RETRIES_MAX 48

struct plan {
	uintptr_t start, end;
	size_t credit;
	bool keep;
	bool overlaps;	 /* a region of the same rights is in its way */
	uint64_t misses; /* the cache's, which tell whether that may have changed */
};

static OMH_TLS void *argument;

void *omh_get_argument(void)
{
	return argument;
}

static bool is_merged(const struct plan *plan, const struct omh_request *request)
{
	return plan->end - plan->start != request->end - request->start;
}

static struct plan make_plan(const struct omh_cache *cache, const struct omh_request *request,
			     bool may_merge)
{
	const size_t length = request->end - request->start,
		     earned = MERGE_FACTOR * (length + FIXED_COST);
	const uintptr_t last = omh_key_last(request->start, request->end);
	const struct omh_index *index = &cache->set.indexes[request->access];
	struct plan exact = { request->start,
			      request->end,
			      earned,
			      !request->uncached && length <= cache->max_bytes &&
				      omh_support() & OMH_SUPPORT_RELEASE,
			      false,
			      cache->locked.misses };
	struct plan merged = exact;
	struct omh_region *old, *saver = NULL;

	if (!exact.keep)
		return exact;
	for (uintptr_t next = request->start; (old = omh_index_next(index, &next, last));) {
		exact.overlaps = merged.overlaps = true;
		if (!may_merge || !omh_is_live(old->ref))
			continue;
		if (omh_region_start(old) < merged.start)
			merged.start = omh_region_start(old);
		if (omh_region_end(old) > merged.end)
			merged.end = omh_region_end(old);
		merged.credit += old->credit;
		saver = old;
	}
	if (!saver || merged.end - merged.start > cache->max_bytes)
		return exact;
	if (merged.end - merged.start <= merged.credit) {
		merged.credit -= merged.end - merged.start;
		return merged;
	}
	saver->credit += earned;
	exact.keep = false;
	return exact;
}

/* Retires what is in the way of the region, and what has fewer rights on fewer pages. */
static inline void supersede(struct omh_cache *cache, const struct omh_region *region,
			     bool overlaps)
{
	const uintptr_t start = omh_region_start(region), end = omh_region_end(region);
	uint64_t bits = atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed);

	if (!overlaps)
		bits &= ~((uint64_t)1 << region->access);
	for (; bits; bits &= bits - 1) {
		const unsigned rights = (unsigned)__builtin_ctzll(bits);
		struct omh_region *old;

		if (rights & ~(unsigned)region->access)
			continue;
		for (uintptr_t next = start;
		     (old = omh_index_next(&cache->set.indexes[rights], &next,
					   omh_key_last(start, end)));)
			if (rights == region->access ||
			    (omh_region_start(old) >= start && omh_region_end(old) <= end))
				omh_cache_retire(cache, old);
	}
}

/* A region that will not be kept has no reason to cover more than was asked. */
static void give_up_keeping(struct omh_region *region, const struct omh_request *request)
{
	omh_region_move(region, NULL);
	atomic_store_explicit(&region->start, request->start, memory_order_relaxed);
	atomic_store_explicit(&region->end, request->end, memory_order_relaxed);
}

/* Once the region is pending: has a release taken what it merges since the plan was made? */
static bool still_holds(const struct omh_cache *cache, const struct omh_request *request,
			const struct plan *plan)
{
	const struct plan again = make_plan(cache, request, true);

	return again.start == plan->start && again.end == plan->end;
}

static bool reserve(struct omh_cache *cache, const struct omh_request *request,
		    const struct plan *plan, struct omh_region *region)
{
	if (!omh_set_begin(&cache->set, region))
		return false;
	if (!is_merged(plan, request) || still_holds(cache, request, plan)) {
		omh_region_move(region, &cache->locked.reserved);
		if (!omh_cache_is_over_limit(cache))
			return true;
		supersede(cache, region, plan->overlaps);
		if (omh_cache_make_room(cache))
			return true;
	}
	omh_set_abort(&cache->set, region);
	return false;
}

static int call_reg(const struct omh_cache *cache, struct omh_region *region,
		    const struct omh_request *request)
{
	const unsigned serial = omh_error_serial();
	void *const outer_argument = argument;
	int error;

	argument = request->argument;
	omh_registrar_depth++;
	region->ref->key = NULL;
	error = cache->registrar.reg(cache->registrar.context, (void *)omh_region_start(region),
				     omh_region_length(region), region->access, &region->ref->key);
	omh_registrar_depth--;
	argument = outer_argument;
	if (!error) {
		omh_trace_region(cache, OMH_TRACE_REGISTER, region);
		return 0;
	}
	error = error < 0 ? error : -error;
	if (omh_error_serial() != serial)
		return error; /* the registrar knows the cause better */
	return omh_set_error(error, "%s: the registrar refused %zu bytes at %p: %s",
			     request->function, omh_region_length(region),
			     (void *)omh_region_start(region), strerror(-error));
}

static int finish(struct omh_cache *cache, const struct omh_request *request,
		  const struct plan *plan, struct omh_region *region)
{
	struct omh_cache_locked *locked = &cache->locked;
	bool kept = false;

	if (plan->keep && atomic_load_explicit(&region->ref->state, memory_order_relaxed)) {
		supersede(cache, region, plan->overlaps || plan->misses != locked->misses);
		kept = !omh_set_commit(&cache->set, region, region->access);
	} else if (plan->keep) {
		omh_set_abort(&cache->set, region);
	}
	locked->regions++;
	locked->bytes += omh_region_length(region);
	if (!kept && plan->keep && is_merged(plan, request)) {
		/* The pages that were merged in may be someone else's by now. */
		omh_region_move(region, &locked->to_deregister);
		return -EAGAIN;
	}
	atomic_fetch_add_explicit(&region->shared_count, 1, memory_order_relaxed);
	omh_region_move(region, kept ? &locked->cached : &locked->awaiting_put);
	locked->misses++;
	return 0;
}

/* Called with the lock held, and returns without it. */
static int try_register(struct omh_cache *cache, const struct omh_request *request,
			struct plan *plan, struct omh_region **result)
{
	struct omh_region *region = omh_region_new(&cache->set, plan->start, plan->end);
	struct omh_region *deregistered;
	int error;

	if (!region) {
		omh_cache_unlock(cache);
		return omh_arena_error();
	}
	*result = region;
	region->access = (uint8_t)request->access;
	region->credit = plan->credit;
	cache->locked.registering++;
	plan->keep = plan->keep && reserve(cache, request, plan, region);
	if (!plan->keep)
		give_up_keeping(region, request);
	deregistered = omh_cache_deregister(cache);

	if (plan->keep && !omh_components_admit(plan->start, plan->end - plan->start) &&
	    !omh_is_inherited(region)) {
		plan->keep = false;
		pthread_mutex_lock(&cache->set.lock);
		omh_set_abort(&cache->set, region);
		give_up_keeping(region, request);
		pthread_mutex_unlock(&cache->set.lock);
	}
	error = call_reg(cache, region, request);
	if (omh_is_inherited(region))
		return error; /* the registrar forked, and this is the child */

	omh_cache_lock(cache);
	omh_cache_forget(cache, deregistered);
	cache->locked.registering--;
	if (!error) {
		error = finish(cache, request, plan, region);
	} else {
		if (plan->keep)
			omh_set_abort(&cache->set, region);
		omh_region_free(&cache->set, region);
	}
	omh_cache_unlock(cache);
	return error;
}

/* Whether anything has been deregistered since *seen, so that a retry has better chances. */
static bool free_resources(struct omh_cache *cache, size_t bytes, uint64_t *seen)
{
	const uint64_t before = *seen;
	uint64_t begun;

	omh_cache_lock(cache);
	omh_cache_shed(cache, bytes);
	begun = cache->locked.batches_begun;
	omh_cache_unlock(cache);
	/* Another thread's dereg is worth waiting for, unless it could be waiting for this one. */
	while ((*seen = atomic_load(&cache->batches_done)) == before && before < begun &&
	       !omh_registrar_depth)
		nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
	return *seen != before;
}

static int serve(struct omh_cache *cache, const struct omh_request *request,
		 struct omh_region **region, bool *registered)
{
	size_t to_shed = request->end - request->start;
	uint64_t seen = atomic_load(&cache->batches_done);
	bool merge = true;

	for (unsigned retries = 0;; retries++) {
		struct plan plan;
		int error;

		omh_cache_lock(cache);
		plan = make_plan(cache, request, merge);
		/* Another thread may have registered it meanwhile. */
		*region = plan.overlaps ? omh_cache_find(cache, request) : NULL;
		*registered = !*region;
		if (*region) {
			omh_cache_unlock(cache);
			return 0;
		}
		error = try_register(cache, request, &plan, region);
		if (!error)
			return 0;
		if (plan.keep && is_merged(&plan, request)) {
			merge = false;
			continue;
		}
		if ((error != -ENOMEM && error != -ENOSPC && error != -EAGAIN) ||
		    retries >= RETRIES_MAX || (!free_resources(cache, to_shed, &seen) && retries))
			return error;
		to_shed = to_shed < SIZE_MAX / 2 ? 2 * to_shed : to_shed;
	}
}

int omh_cache_miss(struct omh_cache *cache, const struct omh_request *request,
		   struct omh_region **region, bool *registered)
{
	int cancel_state,
		error = omh_host_memory_check(request->function, request->start, request->end);

	if (error)
		return error;
	/* reg may block, and a thread that was cancelled there would leave its region pending. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = serve(cache, request, region, registered);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}
