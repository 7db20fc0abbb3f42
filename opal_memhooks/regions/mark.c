#include "regions/mark.h"

/* A region that is recycled just now can be marked for its former range, which costs a miss. */
static bool mark(struct omh_region *region, void *context)
{
	const struct omh_release *release = context;
	struct omh_region_set *set;

	if (omh_region_start(region) >= release->end || omh_region_end(region) <= release->start)
		return false;
	/* Pairs with the loads of the state in counts.h. A pending region's owner sees it at
	 * commit.
	 */
	if (!atomic_load(&region->ref->state) ||
	    !(atomic_exchange(&region->ref->state, 0) & OMH_STATE_LIVE))
		return false;

	set = atomic_load_explicit(&region->set, memory_order_relaxed);
	atomic_fetch_add_explicit(&set->invalidations, 1, memory_order_relaxed);
	if (release->witness)
		release->witness(region, release->flags);
	region->cause = release->flags & ~OMH_HOOK_STAYS_MAPPED;
	region->next_stale = atomic_load_explicit(&set->stale, memory_order_relaxed);
	/* Pairs with omh_set_take_stale(). */
	while (!atomic_compare_exchange_weak_explicit(&set->stale, &region->next_stale, region,
						      memory_order_release, memory_order_relaxed))
		;
	return false;
}

void omh_invalidate_in(struct omh_region_set *set, const struct omh_release *release)
{
	/* A region's last page is not in its key. */
	const uintptr_t first = release->start > omh_page_size ? release->start - omh_page_size : 0;

	/* Pending first: a region enters its index before it stops being pending. The loads pair
	 * with omh_set_begin() and end_pending(). */
	for (uint64_t bits = atomic_load(&set->pending_used); bits; bits &= bits - 1)
		mark(atomic_load(&set->pending[__builtin_ctzll(bits)]), (void *)release);
	for (uint64_t bits = atomic_load(&set->indexes_used); bits; bits &= bits - 1)
		omh_index_visit(&set->indexes[__builtin_ctzll(bits)], first, release->end - 1, mark,
				(void *)release);
}
