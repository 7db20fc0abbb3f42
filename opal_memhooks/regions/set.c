#include "regions/set.h"

#include <errno.h>

#include "base/error.h"
#include "base/lock.h"
#include "regions/flight.h"

/* Above the granules of any address and length that a hit accepts. */
#define TAG_SHIFT 46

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
	atomic_store(&set->invalidations, 0);
	set->regions = (struct omh_pool){ OMH_BLOCK_REGION, sizeof(struct omh_region), NULL };
	set->nodes = (struct omh_pool){ OMH_BLOCK_NODE, sizeof(struct omh_node), NULL };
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
				set->indexes[i].tag = (uint64_t)(id * OMH_INDEXES + i) << TAG_SHIFT;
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
	omh_pool_close(&set->regions);
	omh_pool_close(&set->nodes);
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
		if (set->reset)
			empty(set);
	}
}

int omh_set_check(const char *function, const void *set, enum omh_set_kind kind)
{
	const char *const name = kind == OMH_SET_CACHE ? "cache" : "watcher";

	if (!set)
		return omh_error_null(function, name);
	if (atomic_load(&((const struct omh_region_set *)set)->kind) != kind)
		return omh_set_error(-EINVAL, "%s: the %s has been destroyed", function, name);
	return 0;
}

static struct omh_region *add_slab(struct omh_pool *regions)
{
	static _Atomic uint32_t next_id;
	struct omh_slab *slab = omh_arena_take(sizeof(*slab));
	uint32_t first_id;

	if (!slab)
		return NULL;
	first_id = atomic_fetch_add_explicit(&next_id, OMH_SLAB_REGIONS, memory_order_relaxed);
	for (uint32_t i = OMH_SLAB_REGIONS; i--;) {
		slab->refs[i].id = first_id + i;
		slab->regions[i].ref = &slab->refs[i];
		omh_pool_give(regions, &slab->regions[i]);
	}
	return omh_pool_take(regions);
}

struct omh_region *omh_region_new(struct omh_region_set *set, uintptr_t start, uintptr_t end)
{
	struct omh_region *region = omh_pool_take(&set->regions);

	if (!region && !(region = add_slab(&set->regions)))
		return NULL;
	atomic_store_explicit(&region->start, start, memory_order_relaxed);
	atomic_store_explicit(&region->end, end, memory_order_relaxed);
	atomic_store_explicit(&region->set, set, memory_order_relaxed);
	region->generation = omh_generation;
	return region;
}

void omh_region_free(struct omh_region_set *set, struct omh_region *region)
{
	omh_region_move(region, NULL);
	atomic_store_explicit(&region->set, NULL, memory_order_relaxed);
	omh_pool_give(&set->regions, region);
}

static void end_pending(struct omh_region_set *set, const struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&set->pending_used, memory_order_relaxed);

	/* Pairs with omh_invalidate_in(): a hook that no longer finds it here finds it in an index.
	 */
	atomic_store_explicit(&set->pending_used, used & ~((uint64_t)1 << region->pending_slot),
			      memory_order_release);
}

void omh_set_abort(struct omh_region_set *set, struct omh_region *region)
{
	atomic_store_explicit(&region->ref->state, 0, memory_order_relaxed);
	end_pending(set, region);
}

bool omh_set_begin(struct omh_region_set *set, struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&set->pending_used, memory_order_relaxed);

	if (used == UINT64_MAX || omh_region_end(region) > OMH_ADDRESS_LIMIT ||
	    omh_region_length(region) >> OMH_GRANULE_BITS > UINT32_MAX)
		return false;
	region->pending_slot = (uint8_t)__builtin_ctzll(~used);
	atomic_store_explicit(&region->ref->state, OMH_STATE_PENDING, memory_order_relaxed);
	/* These pair with omh_invalidate_in(); the second also with omh_flight_begin(). */
	atomic_store_explicit(&set->pending[region->pending_slot], region, memory_order_release);
	atomic_store(&set->pending_used, used | (uint64_t)1 << region->pending_slot);
	if (!omh_flight_overlaps(omh_region_start(region), omh_region_end(region)))
		return true;
	omh_set_abort(set, region);
	return false;
}

/* Hits read the bits, so they are written only when they change. */
static inline void note_index(struct omh_region_set *set, const struct omh_index *index)
{
	const uint64_t used = atomic_load_explicit(&set->indexes_used, memory_order_relaxed);
	const uint64_t bit = (uint64_t)1 << (index - set->indexes);

	if (!atomic_load_explicit(&index->root, memory_order_relaxed) != !(used & bit))
		/* Pairs with omh_invalidate_in(): an index is skipped only once its regions are
		 * invalid.
		 */
		atomic_store_explicit(&set->indexes_used, used ^ bit, memory_order_release);
}

static void unindex(struct omh_region_set *set, struct omh_region *region)
{
	struct omh_index *index = region->index;

	if (!index)
		return;
	omh_index_remove(index, region, &set->nodes);
	region->index = NULL;
	note_index(set, index);
}

int omh_set_commit(struct omh_region_set *set, struct omh_region *region, unsigned which)
{
	struct omh_index *index = &set->indexes[which];
	uint64_t state = OMH_STATE_PENDING;

	if (!omh_index_insert(index, region, &set->nodes)) {
		omh_set_abort(set, region);
		return -ENOMEM;
	}
	region->index = index;
	atomic_store_explicit(&region->ref->first,
			      index->tag + (omh_region_start(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	atomic_store_explicit(&region->ref->granules,
			      (uint32_t)(omh_region_length(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	note_index(set, index);
	/* Publishes the region to hits, which acquire the state. */
	if (!atomic_compare_exchange_strong(&region->ref->state, &state, OMH_STATE_LIVE))
		unindex(set, region);
	end_pending(set, region);
	return state ? 0 : -EAGAIN;
}

bool omh_set_withdraw(struct omh_region_set *set, struct omh_region *region)
{
	/* The state first: once it is out of its index, no hook would invalidate it. */
	const bool first = atomic_exchange(&region->ref->state, 0);

	unindex(set, region);
	return first;
}

struct omh_region *omh_set_take_stale(struct omh_region_set *set)
{
	struct omh_region *stale;

	if (!atomic_load_explicit(&set->stale, memory_order_relaxed))
		return NULL;
	/* Pairs with the push in mark() in mark.c. */
	stale = atomic_exchange_explicit(&set->stale, NULL, memory_order_acquire);
	for (struct omh_region *region = stale; region; region = region->next_stale)
		unindex(set, region);
	return stale;
}
