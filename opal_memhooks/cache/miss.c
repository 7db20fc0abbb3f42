/*
 * A miss: reserve a region and make room for it, register it with no lock held, and then make it
 * live unless a release has met it. docs/architecture.md has the argument. Never from a hook.
 */
#include "cache/miss.h"

#include <errno.h>

#include "cache/budget.h"
#include "cache/evict.h"
#include "cache/lookup.h"
#include "cache/merge.h"
#include "cache/registrar.h"
#include "cache/shortage.h"
#include "events/framework.h"

struct miss {
	const struct omh_request *request;
	struct omh_region *region;
	struct omh_plan plan;
	bool keep, merged;
	bool doubted; /* reg may well fail, so nothing is evicted until it has not */
	bool plain;   /* see omh_cache_miss_plainly() */
};

static OMH_INLINE struct omh_chunks *chunks_of(const struct miss *miss)
{
	return miss->plain ? NULL : miss->request->chunks;
}

static inline bool may_keep(const struct omh_cache *cache, const struct omh_request *request)
{
	if (request->uncached || request->length > cache->limit.bytes ||
	    request->length > cache->registrar.max_length)
		return false;
	/* A device's regions do not depend on the host's hooks. */
	return cache->given_device || omh_is_simulated(cache) ||
	       (request->base < OMH_ADDRESS_LIMIT && omh_support() & OMH_SUPPORT_RELEASE);
}

/* A device's neighbours may be separate allocations. And a held region that is DONTFORK would hide
 * from a child every buffer that was merged into it. */
static inline bool may_merge(const struct omh_cache *cache, const struct omh_request *request)
{
	return !request->exact && !cache->given_device &&
	       !(cache->registrar.flags & OMH_REGISTRAR_DONTFORK);
}

/* A region that will not be kept has no reason to cover more than was asked. */
static OMH_INLINE void give_up_keeping(struct omh_cache *cache, struct miss *miss)
{
	omh_set_abort(&cache->set, miss->region);
	omh_region_move(&cache->set, miss->region, OMH_NO_LIST);
	omh_region_place(miss->region, miss->request->base, miss->request->length);
	miss->keep = miss->merged = false;
}

static OMH_INLINE bool make_room(struct omh_cache *cache, const struct miss *miss)
{
	if (miss->plain)
		return omh_cache_load(cache).regions <= cache->limit.regions ||
		       omh_cache_make_room(cache,
					   (struct omh_amount){ cache->limit.regions, SIZE_MAX });

	const struct omh_amount limit = omh_cache_limit(cache, omh_region_length(miss->region));

	if (unlikely(cache->locked.ceiling_uses) && !miss->request->exact)
		omh_shortage_avoid(cache);
	if (!omh_exceeds(omh_cache_load(cache), limit))
		return true;
	if (miss->request->exact || omh_region_length(miss->region) > limit.bytes)
		return false;
	/* A request that would take much of the cache had better fit beside what is held. */
	if (omh_region_length(miss->region) > limit.bytes / 16 &&
	    omh_region_length(miss->region) + omh_cache_in_use(cache) +
			    omh_cache_list(cache, OMH_AWAITING_PUT)->bytes >
		    limit.bytes)
		return false;
	/* With room to spare the old regions outlast reg, so that its failure loses nothing. */
	if (!miss->plan.is_alone)
		omh_supersede(cache, miss->region);
	return omh_cache_make_room(cache, limit);
}

static bool has_room_for_chunks(const struct omh_region *region)
{
	_Atomic(struct omh_chunks **) *const all = &omh_slab_of(region)->chunks;
	struct omh_chunks **none = NULL;

	/* Another cache may have a region of the same slab. */
	if (!atomic_load(all))
		atomic_compare_exchange_strong(all, &none,
					       omh_arena_take(OMH_SLAB_REGIONS * sizeof(void *)));
	return atomic_load(all);
}

static OMH_INLINE void reserve(struct omh_cache *cache, struct miss *miss)
{
	const struct omh_plan *const plan = &miss->plan;
	const struct omh_request *const request = miss->request;
	struct omh_region *const region = miss->region;

	if (!omh_set_begin(&cache->set, region)) {
		omh_region_place(region, request->base, request->length);
		miss->keep = miss->merged = false;
		return;
	}
	if (miss->merged) {
		/* Now that it is pending: has a release taken what it merges since the plan? */
		struct omh_plan again;

		omh_plan_miss(cache, request, true, &again);
		if (again.base != plan->base || again.length != plan->length) {
			give_up_keeping(cache, miss);
			return;
		}
	}
	if (plan->overlapped)
		omh_plan_settle(*plan, request, region);
	omh_evict_note_miss(cache, region, plan->overlapped);
	omh_region_append(&cache->set, region, OMH_RESERVED);
	if ((chunks_of(miss) && !has_room_for_chunks(region)) ||
	    (!miss->doubted && !make_room(cache, miss)))
		give_up_keeping(cache, miss);
}

static OMH_INLINE bool commit(struct omh_cache *cache, const struct miss *miss)
{
	const bool may_evict = miss->plain || !miss->request->exact;
	struct omh_region *const region = miss->region;
	unsigned index = miss->plain ? region->access : omh_first_index(region);
	int error = -ENOMEM;

	if (!(atomic_load(&omh_ref_of(region)->state) & OMH_STATE_PENDING) ||
	    (miss->doubted && !make_room(cache, miss))) {
		index = OMH_NO_INDEX;
	} else if (!miss->plan.is_alone ||
		   miss->plan.epoch !=
			   atomic_load_explicit(&cache->set.epoch, memory_order_relaxed)) {
		if (may_evict)
			omh_supersede(cache, region);
		index = omh_find_place(cache, region, may_evict);
	}
	if (chunks_of(miss))
		atomic_load(&omh_slab_of(region)->chunks)[region->slot] = chunks_of(miss);
	/* At the cap on internal memory, evicting frees the index's nodes. */
	while (index != OMH_NO_INDEX &&
	       (error = omh_set_commit(&cache->set, region, index)) == -ENOMEM && may_evict &&
	       omh_cache_evict_one(cache))
		;
	if (error == -ENOMEM)
		omh_set_abort(&cache->set, region);
	if (error && chunks_of(miss))
		atomic_load(&omh_slab_of(region)->chunks)[region->slot] = NULL;
	return !error;
}

static OMH_INLINE int finish(struct omh_cache *cache, const struct miss *miss)
{
	struct omh_cache_locked *const locked = &cache->locked;
	struct omh_region *const region = miss->region;
	const bool kept = miss->keep && commit(cache, miss);

	locked->registered.regions++;
	locked->registered.bytes += omh_region_length(region);
	if (locked->registered.bytes > locked->peak_bytes)
		locked->peak_bytes = locked->registered.bytes;
	if (unlikely(locked->refused_until) && omh_region_length(region) >= locked->refused_length)
		locked->refused_until = 0;
	if (miss->doubted)
		locked->failed_length = 0;
	if (!kept && miss->merged) {
		/* The pages that were merged in may be someone else's by now. */
		omh_drop(omh_ref_of(region));
		omh_region_move(&cache->set, region, OMH_TO_DEREGISTER);
		return -EAGAIN;
	}
	if (kept)
		omh_evict_note_cached(cache, region);
	else
		omh_region_move(&cache->set, region, OMH_UNCACHED);
	locked->misses++;
	return 0;
}

static OMH_INLINE bool admit(struct omh_cache *cache, const struct miss *miss)
{
	if (!omh_host_memory_admit(miss->region, miss->request->memory)) {
		omh_cache_count_unproven(cache, miss->request->memory);
		return false;
	}
	/* From now on each hit must settle. A get that has not seen this began before reg does, so
	 * its buffer is the one that is pinned. */
	if (unlikely(atomic_load(&omh_settling)) && atomic_load(&cache->fast_rights))
		atomic_store(&cache->fast_rights, 0);
	return true;
}

/* Called with the lock held, and returns without it. */
static OMH_INLINE int try_register(struct omh_cache *cache, struct miss *miss)
{
	const struct omh_plan *const plan = &miss->plan;
	struct omh_region *const region = omh_region_new(&cache->set, plan->base, plan->length);
	struct omh_region *deregistered;
	int error;

	miss->region = region;
	if (!region) {
		omh_cache_unlock(cache);
		omh_arena_error();
		return -ENOMEM;
	}
	region->access = (uint8_t)miss->request->access;
	cache->locked.registering++;
	omh_hold_new(region, omh_is_fenced(cache));
	if (miss->keep)
		reserve(cache, miss);
	deregistered = omh_cache_deregister(cache);

	if (miss->keep && (miss->plain || cache->budgeted) && !admit(cache, miss) &&
	    !omh_is_inherited(region)) {
		pthread_mutex_lock(&cache->set.lock);
		give_up_keeping(cache, miss);
		pthread_mutex_unlock(&cache->set.lock);
	}
	error = omh_run_reg(cache, region, miss->request);
	if (omh_is_inherited(region))
		return error; /* the registrar forked, and this is the child */

	omh_cache_lock(cache);
	if (deregistered)
		omh_cache_forget(cache, deregistered);
	cache->locked.registering--;
	if (!error) {
		error = finish(cache, miss);
	} else {
		if (miss->keep)
			omh_set_abort(&cache->set, region);
		if (!miss->merged)
			cache->locked.failed_length = miss->request->length;
		omh_drop(omh_ref_of(region));
		omh_region_free(&cache->set, region);
	}
	omh_cache_unlock(cache);
	return error;
}

/* Called with the lock held, or else with the error of a first attempt. */
static OMH_OUTLINE int serve(struct omh_cache *cache, const struct omh_request *request,
			     struct omh_ref **ref, bool *registered, int error)
{
	struct omh_shortage shortage = { 0 };
	struct miss miss = { .request = request };

	for (;;) {
		const bool merge = !error && may_merge(cache, request);

		if (error && !miss.merged && !omh_shortage_retry(cache, request, error, &shortage))
			return error;
		if (error)
			omh_cache_lock(cache);
		miss.keep = may_keep(cache, request);
		omh_cache_pay(cache);
		miss.doubted = cache->locked.failed_length &&
			       request->length >= cache->locked.failed_length;
		if (miss.keep && !request->exact && !miss.doubted)
			omh_budget_claim(cache, request->length);
		if (miss.keep)
			omh_plan_miss(cache, request, merge, &miss.plan);
		else
			miss.plan = (struct omh_plan){ .base = request->base,
						       .length = request->length };
		if (miss.plan.overlapped && !cache->given_device) {
			/* Another thread may have registered it meanwhile. */
			uint64_t indexes = omh_indexes_for(cache, request->access);

			if ((*ref = omh_cache_find(cache, &indexes, request->base,
						   request->length))) {
				omh_cache_unlock(cache);
				return 0;
			}
		}
		miss.merged = miss.plan.length != request->length;
		error = try_register(cache, &miss);
		if (likely(!error)) {
			if (unlikely(shortage.attempts))
				omh_shortage_over(cache, &shortage);
			*ref = omh_ref_of(miss.region);
			*registered = true;
			return 0;
		}
	}
}

int omh_cache_miss(struct omh_cache *cache, const struct omh_request *request, struct omh_ref **ref,
		   bool *registered)
{
	int cancel_state, error;

	/* reg may block, and a thread that was cancelled there would leave its region pending. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	omh_cache_lock(cache);
	error = serve(cache, request, ref, registered, 0);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

static OMH_INLINE bool is_untroubled(const struct omh_cache *cache)
{
	return !(atomic_load_explicit(&cache->owed, memory_order_relaxed) |
		 cache->locked.failed_length | cache->locked.ceiling_uses);
}

/* Most misses meet no region and fit the budget. Once that is known, the compiler drops every other
 * case from their copy of try_register(). */
int omh_cache_miss_plainly(struct omh_cache *cache, uintptr_t base, size_t length, unsigned access,
			   struct omh_ref **ref, void *argument)
{
	const struct omh_request request = { .function = "omh_cache_get",
					     .base = base,
					     .length = length,
					     .access = access,
					     .memory = OMH_MEMORY_PRIVATE,
					     .argument = argument };
	struct miss miss = { &request, .plan = { base, length, .is_alone = true }, .keep = true,
			     .plain = true };
	struct omh_request copy;
	int cancel_state, error = 0;
	bool registered = false;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	omh_cache_lock(cache);
	miss.plan.epoch = atomic_load_explicit(&cache->set.epoch, memory_order_relaxed);
	if (likely(is_untroubled(cache) && omh_budget_has_room(cache, length) &&
		   omh_is_alone(cache, &request))) {
		cache->locked.missed_since_count += length;
		if (likely(!(error = try_register(cache, &miss)))) {
			*ref = omh_ref_of(miss.region);
			pthread_setcancelstate(cancel_state, NULL);
			return 0;
		}
	}
	copy = request; /* so that the first need never be in memory */
	error = serve(cache, &copy, ref, &registered, error);
	pthread_setcancelstate(cancel_state, NULL);
	return error || registered ? error : OMH_FOUND_MEANWHILE;
}
