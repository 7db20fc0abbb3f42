/* A region's way into and out of a set. Never from a hook: those only mark, in mark.c. */
#include "regions/set.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "regions/witness.h"

/* Nodes pass from set to set, so no two sets' epochs may meet. */
#define EPOCH_SHIFT 52

_Atomic(struct omh_region_set *) omh_sets[OMH_SETS];
_Atomic unsigned omh_sets_used;

/* Whatever it held is abandoned: after a fork that may be half changed. */
static void empty(struct omh_region_set *set)
{
	atomic_store(&set->indexes_used, 0);
	atomic_store(&set->pending_used, 0);
	for (unsigned i = 0; i < OMH_INDEXES; i++)
		atomic_store_explicit(&set->indexes[i].root, 0, memory_order_relaxed);
	atomic_store(&set->stale, NULL);
	atomic_store(&set->recheck, NULL);
	atomic_store(&set->woken, false);
	/* Even again, and beyond what any node remembers. */
	atomic_store(&set->epoch, (atomic_load(&set->epoch) | 1) + 1);
	set->regions =
		(struct omh_pool){ .type = OMH_BLOCK_REGION, .size = sizeof(struct omh_region) };
	set->nodes = (struct omh_pool){ .type = OMH_BLOCK_NODE, .size = sizeof(struct omh_node) };
	memset(set->lists, 0, sizeof(set->lists));
	set->reset(set);
}

static int claim(const char *function, struct omh_region_set **claimed)
{
	for (unsigned id = 0; id < OMH_SETS; id++) {
		struct omh_region_set *set = atomic_load(&omh_sets[id]);

		if (!set) {
			set = omh_arena_take(OMH_SET_BLOCK);
			if (!set)
				return omh_arena_error();
			set->id = id;
			for (unsigned i = 0; i < OMH_INDEXES; i++)
				set->indexes[i].tag = (uint64_t)(id * OMH_INDEXES + i)
						      << OMH_TAG_SHIFT;
			atomic_store(&set->epoch, (uint64_t)(id + 1) << EPOCH_SHIFT);
			pthread_mutex_init(&set->lock, NULL);
			atomic_store(&omh_sets[id], set);
		}
		if (set->reset)
			continue;
		if (atomic_load(&omh_sets_used) <= id)
			atomic_store(&omh_sets_used, id + 1);
		*claimed = set;
		return 0;
	}
	return omh_set_error(-ENOSPC, "%s: there are %d caches and watchers already", function,
			     OMH_SETS);
}

int omh_set_open(const char *function, void (*reset)(struct omh_region_set *),
		 struct omh_region_set **set)
{
	int error = omh_enter(function);

	if (error)
		return error;
	error = claim(function, set);
	if (!error) {
		(*set)->reset = reset;
		empty(*set);
	}
	omh_unlock();
	return error;
}

void omh_set_close(struct omh_region_set *set)
{
	unsigned used;

	omh_lock();
	omh_set_trim(set);
	atomic_store(&set->simulated, false);
	set->reset = NULL;
	used = atomic_load(&omh_sets_used);
	while (used && !atomic_load(&omh_sets[used - 1])->reset)
		used--;
	atomic_store(&omh_sets_used, used);
	omh_unlock();
}

void omh_sets_forked(void)
{
	struct omh_region_set *set;

	for (unsigned id = 0; id < OMH_SETS && (set = atomic_load(&omh_sets[id])); id++) {
		set->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		/* Only here: a hook can still be on its way out of a set that has been closed. */
		atomic_store(&set->hooks_inside, 0);
		if (set->reset)
			empty(set);
	}
}

int omh_set_refuse(const char *function, const void *set, enum omh_set_kind kind)
{
	const char *const name = kind == OMH_SET_CACHE ? "cache" : "watcher";

	return set ? omh_set_error(-EINVAL, "%s: the %s has been destroyed", function, name)
		   : omh_error_null(function, name);
}

void omh_set_trim(struct omh_region_set *set)
{
	omh_pool_close(&set->regions);
	omh_pool_close(&set->nodes);
}

bool omh_set_add_regions(struct omh_region_set *set)
{
	static _Atomic uint32_t next_id;
	struct omh_slab *slab;
	uint32_t first_id;

	if (omh_pool_refill(&set->regions))
		return true;
	if (!(slab = omh_arena_take(sizeof(*slab))))
		return false;
	first_id = atomic_fetch_add_explicit(&next_id, OMH_SLAB_REGIONS, memory_order_relaxed);
	for (uint32_t i = OMH_SLAB_REGIONS; i--;) {
		slab->refs[i].id = first_id + i;
		slab->regions[i].slot = (uint8_t)i;
		omh_pool_give(&set->regions, &slab->regions[i]);
	}
	return true;
}

static void end_pending(struct omh_region_set *set, const struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&set->pending_used, memory_order_relaxed);

	/* Pairs with omh_mark_range(): a hook that misses it here finds it in an index. */
	atomic_store_explicit(&set->pending_used, used & ~((uint64_t)1 << region->pending_slot),
			      memory_order_release);
}

void omh_set_abort(struct omh_region_set *set, struct omh_region *region)
{
	atomic_fetch_and(&omh_ref_of(region)->state, ~OMH_STATE_PENDING);
	omh_witness_drop(region);
	end_pending(set, region);
}

static OMH_OUTLINE bool abort_if_in_flight(struct omh_region_set *set, struct omh_region *region)
{
	if (atomic_load_explicit(&set->simulated, memory_order_relaxed) ||
	    !omh_flight_overlaps(omh_region_start(region), omh_region_end(region)))
		return false;
	omh_set_abort(set, region);
	return true;
}

bool omh_set_begin(struct omh_region_set *set, struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&set->pending_used, memory_order_relaxed);
	unsigned slot;

	if (unlikely(used == UINT64_MAX ||
		     omh_region_length(region) >> OMH_GRANULE_BITS > UINT32_MAX ||
		     omh_region_end(region) > OMH_ADDRESS_LIMIT))
		return false;
	slot = (unsigned)__builtin_ctzll(~used);
	region->pending_slot = (uint8_t)slot;
	omh_region_set_state(region, OMH_STATE_PENDING);
	/* These pair with omh_mark_range(); the second also with omh_flight_begin(). */
	atomic_store_explicit(&set->pending[slot], region, memory_order_release);
	atomic_store(&set->pending_used, used | (used + 1));
	return likely(omh_flight_none()) || !abort_if_in_flight(set, region);
}

static inline void unindex(struct omh_region_set *set, struct omh_region *region)
{
	const unsigned number = region->index;
	struct omh_index *index;

	if (number == OMH_NO_INDEX)
		return;
	region->index = OMH_NO_INDEX;
	index = &set->indexes[number];
	omh_index_remove(index, region, &set->nodes);
	/* Pairs with omh_mark_range(): an index is skipped only once its regions are invalid. */
	if (!atomic_load_explicit(&index->root, memory_order_relaxed))
		atomic_store_explicit(
			&set->indexes_used,
			atomic_load_explicit(&set->indexes_used, memory_order_relaxed) &
				~((uint64_t)1 << number),
			memory_order_release);
}

static OMH_OUTLINE int undo_insert(struct omh_region_set *set, struct omh_region *region)
{
	unindex(set, region);
	omh_witness_drop(region);
	return -EAGAIN;
}

static inline int insert(struct omh_region_set *set, struct omh_region *region, unsigned index)
{
	struct omh_ref *const ref = omh_ref_of(region);
	uint64_t used, users, expected;

	if (unlikely(!omh_index_insert(&set->indexes[index], region, &set->nodes)))
		return -ENOMEM;
	region->index = (uint8_t)index;
	atomic_store_explicit(&ref->first,
			      set->indexes[index].tag +
				      (omh_region_start(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	atomic_store_explicit(&ref->granules,
			      (uint32_t)(omh_region_length(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	/* Hits read the bits, so they are written only when they change. */
	used = atomic_load_explicit(&set->indexes_used, memory_order_relaxed);
	if (!(used >> index & 1))
		atomic_store_explicit(&set->indexes_used, used | (uint64_t)1 << index,
				      memory_order_release);
	users = atomic_load_explicit(&ref->state, memory_order_relaxed) & OMH_STATE_USERS;
	expected = users | OMH_STATE_PENDING;
	/* Publishes the region to hits. Pairs with omh_may_hit() and join() in counts.c. */
	if (likely(atomic_compare_exchange_strong(&ref->state, &expected, users | OMH_STATE_LIVE)))
		return 0;
	return undo_insert(set, region);
}

int omh_set_commit(struct omh_region_set *set, struct omh_region *region, unsigned index)
{
	const uint64_t epoch = atomic_load_explicit(&set->epoch, memory_order_relaxed);
	int error;

	/* Both pair with omh_index_sweep(): the first through the index's own release stores. */
	atomic_store_explicit(&set->epoch, epoch + 1, memory_order_relaxed);
	error = insert(set, region, index);
	atomic_store_explicit(&set->epoch, epoch + 2, memory_order_release);
	if (error != -ENOMEM)
		end_pending(set, region);
	return error;
}

bool omh_set_withdraw(struct omh_region_set *set, struct omh_region *region)
{
	/* The state first: once the region is out of its index, no hook would invalidate it. */
	const bool first =
		atomic_fetch_and(&omh_ref_of(region)->state, ~OMH_STATE_LIVE) & OMH_STATE_LIVE;

	omh_pause(OMH_PAUSE_IN_WITHDRAW);
	unindex(set, region);
	omh_witness_drop(region);
	return first;
}

struct omh_region *omh_set_take_stale(struct omh_region_set *set)
{
	/* Pairs with the push in mark.c. */
	struct omh_region *const stale = atomic_exchange(&set->stale, NULL);

	for (struct omh_region *region = stale; region; region = region->next_stale) {
		unindex(set, region);
		if (unlikely(region->cause & OMH_EVENT_LATE))
			omh_witness_drop(region);
	}
	return stale;
}
