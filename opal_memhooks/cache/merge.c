/*
 * Regions that overlap, under the cache's lock. A merge registers old pages again, so a sliding
 * window could cost quadratic time, and a small neighbour could cost a huge region. Each miss
 * therefore earns CREDIT times its own cost, and a merge must be paid from that and from what other
 * misses left unspent on the same regions. A request that is not merged is kept beside them.
 */
#include "cache/merge.h"

#include "cache/reclaim.h"

#define CREDIT 3
/* A region's credit is stored in these. */
#define UNIT OMH_FIXED_COST

/* The indexes in use for exactly these rights, as bits. */
static uint64_t indexes_of(const struct omh_cache *cache, unsigned access)
{
	return atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed) &
	       OMH_EACH_LAYER << access;
}

static size_t earnings_of(const struct omh_request *request)
{
	return CREDIT * (request->length + OMH_FIXED_COST);
}

static void plan_among(const struct omh_cache *cache, const struct omh_request *request,
		       bool may_merge, struct omh_plan *plan)
{
	const uintptr_t start = omh_untagged(request->base);
	const uintptr_t last = omh_key_last(start, start + request->length);
	uintptr_t low = start, high = start + request->length;
	size_t credit = earnings_of(request);

	for (uint64_t bits = indexes_of(cache, request->access); bits; bits &= bits - 1) {
		const struct omh_index *const index = &cache->set.indexes[__builtin_ctzll(bits)];
		struct omh_region *old;

		for (uintptr_t next = start; (old = omh_index_next(index, &next, last));) {
			if (!omh_is_live(omh_ref_of(old)))
				continue;
			if (!plan->overlapped ||
			    omh_region_length(old) > omh_region_length(plan->overlapped))
				plan->overlapped = old;
			/* The pages of a held region would be pinned twice until its put. One with
			 * a witness may have gone unnoticed. */
			if (!may_merge || !omh_is_idle(old) || omh_has_witness(old))
				continue;
			low = omh_region_start(old) < low ? omh_region_start(old) : low;
			high = omh_region_end(old) > high ? omh_region_end(old) : high;
			credit += old->credit * UNIT;
		}
	}
	if (high - low == request->length || high - low > credit ||
	    high - low > cache->limit.bytes || high - low > cache->registrar.max_length)
		return;
	plan->base = low;
	plan->length = high - low;
	plan->credit = credit - plan->length;
}

void omh_plan_miss(const struct omh_cache *cache, const struct omh_request *request, bool may_merge,
		   struct omh_plan *plan)
{
	*plan = (struct omh_plan){
		.base = request->base,
		.length = request->length,
		.is_alone = omh_is_alone(cache, request),
		.epoch = atomic_load_explicit(&cache->set.epoch, memory_order_relaxed),
	};
	if (!plan->is_alone)
		plan_among(cache, request, may_merge, plan);
}

static void add_credit(struct omh_region *region, size_t bytes)
{
	const size_t units = region->credit + bytes / UNIT;

	region->credit = units < UINT16_MAX ? (uint16_t)units : UINT16_MAX;
}

void omh_plan_settle(struct omh_plan plan, const struct omh_request *request,
		     struct omh_region *region)
{
	if (plan.length != request->length)
		add_credit(region, plan.credit);
	else if (plan.overlapped)
		add_credit(plan.overlapped, earnings_of(request));
}

void omh_supersede(struct omh_cache *cache, const struct omh_region *region)
{
	const uintptr_t start = omh_region_start(region), end = omh_region_end(region);

	for (uint64_t bits = atomic_load_explicit(&cache->set.indexes_used, memory_order_relaxed);
	     bits; bits &= bits - 1) {
		const unsigned index = (unsigned)__builtin_ctzll(bits);
		struct omh_region *old;

		if (index % OMH_RIGHTS & ~(unsigned)region->access)
			continue;
		/* A device's small allocations share pages, and each has a region of its own. */
		for (uintptr_t next = start;
		     (old = omh_index_next(&cache->set.indexes[index], &next, end - 1));)
			if (omh_region_start(old) >= start && omh_region_end(old) <= end &&
			    (!cache->given_device || omh_region_length(old) < end - start))
				omh_cache_retire(cache, old);
	}
}

unsigned omh_find_place(struct omh_cache *cache, const struct omh_region *region, bool may_evict)
{
	const uintptr_t start = omh_region_start(region);
	const uintptr_t last = omh_key_last(start, omh_region_end(region));
	unsigned index = omh_first_index(region);
	uintptr_t next = start;
	struct omh_region *old;

	while ((old = omh_index_next(&cache->set.indexes[index], &next, last)))
		if (index + OMH_RIGHTS < OMH_INDEXES) {
			index += OMH_RIGHTS;
			next = start;
		} else if (may_evict) {
			omh_cache_retire(cache, old);
		} else {
			return OMH_NO_INDEX;
		}
	return index;
}
