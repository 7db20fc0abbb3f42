/* Invalidation. Hook context: it takes no lock, frees nothing, and uses general registers only. */
#include "regions/mark.h"

#include "base/os.h"
#include "regions/bypassed.h"
#include "regions/witness.h"

_Atomic uint32_t omh_background_bell;

void omh_set_wake_now(struct omh_region_set *set)
{
	unsigned wakes;

	/* Pairs with stop_waking() in cache.c, after which the descriptor may be closed. */
	atomic_fetch_add(&set->hooks_inside, 1);
	wakes = atomic_load(&set->wakes);
	if (wakes && !atomic_exchange(&set->woken, true)) {
		if (wakes & OMH_CACHE_WAKE)
			omh_os_signal_fd(set->wake_fd);
		if (wakes & OMH_CACHE_BACKGROUND)
			omh_os_ring(&omh_background_bell);
	}
	atomic_fetch_sub(&set->hooks_inside, 1);
}

static OMH_OUTLINE void tell_of(struct omh_region *region, const struct omh_release *release)
{
	if (release->tell)
		release->tell(region, release->flags & ~OMH_HOOK_FLAGS);
	if ((release->flags & (OMH_HOOK_BYPASS | OMH_EVENT_PRECAUTION)) == OMH_HOOK_BYPASS)
		omh_bypassed_add(omh_region_start(region), omh_region_length(region));
	/* A late one may come from the thread that an munmap of watched memory would wait for. */
	if (!(release->flags & OMH_EVENT_LATE))
		omh_witness_drop(region);
}

/* Until this push the region is ours: its set cannot free it, nor be destroyed. */
static OMH_INLINE void push_stale(struct omh_region *region, const struct omh_release *release)
{
	struct omh_region_set *const set = omh_set_of(region);

	omh_pause(OMH_PAUSE_BEFORE_PUSH);
	if (unlikely(release->tell || release->flags & OMH_HOOK_BYPASS || omh_has_witness(region)))
		tell_of(region, release);
	region->cause = (uint8_t)release->flags;
	region->next_stale = atomic_load_explicit(&set->stale, memory_order_relaxed);
	/* Pairs with omh_set_take_stale(), and with the clearing of woken before it. */
	while (!atomic_compare_exchange_weak(&set->stale, &region->next_stale, region))
		;
	omh_set_wake(set);
}

void omh_mark(struct omh_region *region, const struct omh_release *release)
{
	_Atomic uint64_t *const word = &omh_ref_of(region)->state;
	uint64_t state = atomic_load(word);

	/* Pairs with the loads of the state in counts.h. The owner of a pending region finds out at
	 * commit. */
	do {
		if (!(state & (OMH_STATE_LIVE | OMH_STATE_PENDING)))
			return;
	} while (!atomic_compare_exchange_weak(word, &state,
					       (state & OMH_STATE_USERS) | OMH_STATE_RELEASED));
	if (state & OMH_STATE_LIVE)
		push_stale(region, release);
}

/* A region that is recycled just now can be marked for its former range, which costs a miss. */
static inline bool mark_if_met(struct omh_region *region, const void *context)
{
	const struct omh_release *const release = context;

	if (omh_region_start(region) >= release->end || omh_region_end(region) <= release->start)
		return false;
	omh_mark(region, release);
	return true;
}

/* A second release of a watch can return while the first has yet to push it. */
static bool mark_watch_if_met(struct omh_region *region, const void *context)
{
	const struct omh_release *const release = context;
	struct omh_region_set *const set = omh_set_of(region);

	if (!set || omh_region_start(region) >= release->end ||
	    omh_region_end(region) <= release->start)
		return false;
	/* Pairs with omh_watcher_deliver(). */
	atomic_fetch_add(&set->hooks_inside, 1);
	omh_mark(region, release);
	/* Pairs with clear_doubts() in watch.c. */
	atomic_fetch_add(&set->doubts, 1);
	atomic_fetch_sub(&set->hooks_inside, 1);
	return true;
}

static OMH_INLINE void mark_range(struct omh_region_set *set, const struct omh_release *release,
				  omh_visitor *visitor)
{
	/* A region's last page is not in its key. */
	const uintptr_t first = release->start > omh_page_size ? release->start - omh_page_size : 0;

	/* Pending first: a region enters its index before it stops being pending. The loads pair
	 * with omh_set_begin() and end_pending(). */
	for (uint64_t bits = atomic_load(&set->pending_used); bits; bits &= bits - 1)
		visitor(atomic_load(&set->pending[__builtin_ctzll(bits)]), release);
	for (uint64_t bits = atomic_load(&set->indexes_used); bits; bits &= bits - 1)
		omh_index_sweep(&set->indexes[__builtin_ctzll(bits)], &set->epoch, first,
				release->end - 1, visitor, release);
}

OMH_OUTLINE void omh_mark_range(struct omh_region_set *set, const struct omh_release *release)
{
	mark_range(set, release,
		   atomic_load(&set->kind) == OMH_SET_WATCHER ? mark_watch_if_met : mark_if_met);
}

void omh_mark_everywhere(const struct omh_release *release)
{
	/* Pairs with claim() in set.c. */
	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_region_set *const set = atomic_load(&omh_sets[id]);

		if (atomic_load(&set->kind) == OMH_SET_WATCHER)
			omh_mark_range(set, release);
		else if (!atomic_load_explicit(&set->simulated, memory_order_relaxed))
			mark_range(set, release, mark_if_met);
	}
}
