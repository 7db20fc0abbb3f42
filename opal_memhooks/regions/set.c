#include "regions/set.h"

#include <errno.h>

#include "base/error.h"
#include "base/lock.h"
#include "regions/flight.h"

/* Above the granules of any address and length that a hit accepts. */
#define TAG_SHIFT 46

_Atomic(struct omh_tracker *) omh_trackers[OMH_TRACKERS];
_Atomic unsigned omh_trackers_used;

/* Whatever it held is abandoned: after a fork that may be half changed. */
static void empty(struct omh_tracker *tracker)
{
	atomic_store(&tracker->layers_used, 0);
	atomic_store(&tracker->pending_used, 0);
	for (unsigned i = 0; i < OMH_LAYERS; i++)
		atomic_store_explicit(&tracker->layers[i].root, 0, memory_order_relaxed);
	atomic_store(&tracker->stale, NULL);
	atomic_store(&tracker->recheck, NULL);
	atomic_store(&tracker->invalidations, 0);
	tracker->regions = (struct omh_pool){ OMH_BLOCK_REGION, sizeof(struct omh_region), NULL };
	tracker->nodes = (struct omh_pool){ OMH_BLOCK_NODE, sizeof(struct omh_node), NULL };
	tracker->reset(tracker);
}

static int claim(const char *function, struct omh_tracker **claimed)
{
	for (unsigned id = 0; id < OMH_TRACKERS; id++) {
		struct omh_tracker *tracker = atomic_load(&omh_trackers[id]);

		if (!tracker) {
			tracker = omh_arena_take(OMH_TRACKER_BLOCK);
			if (!tracker)
				return omh_arena_error();
			tracker->id = id;
			for (unsigned i = 0; i < OMH_LAYERS; i++)
				tracker->layers[i].tag = (uint64_t)(id * OMH_LAYERS + i)
							 << TAG_SHIFT;
			pthread_mutex_init(&tracker->lock, NULL);
			atomic_store(&omh_trackers[id], tracker);
		}
		if (tracker->reset)
			continue;
		if (atomic_load(&omh_trackers_used) <= id)
			atomic_store(&omh_trackers_used, id + 1);
		*claimed = tracker;
		return 0;
	}
	return omh_set_error(-ENOSPC, "%s: there are %d caches and watchers already", function,
			     OMH_TRACKERS);
}

int omh_tracker_open(const char *function, void (*reset)(struct omh_tracker *),
		     struct omh_tracker **tracker)
{
	int error = omh_enter(function);

	if (error)
		return error;
	error = claim(function, tracker);
	if (!error) {
		(*tracker)->reset = reset;
		empty(*tracker);
	}
	omh_unlock();
	return error;
}

void omh_tracker_close(struct omh_tracker *tracker)
{
	unsigned used;

	omh_lock();
	omh_pool_close(&tracker->regions);
	omh_pool_close(&tracker->nodes);
	tracker->reset = NULL;
	used = atomic_load(&omh_trackers_used);
	while (used && !atomic_load(&omh_trackers[used - 1])->reset)
		used--;
	atomic_store(&omh_trackers_used, used);
	omh_unlock();
}

void omh_trackers_forked(void)
{
	struct omh_tracker *tracker;

	for (unsigned id = 0; id < OMH_TRACKERS && (tracker = atomic_load(&omh_trackers[id]));
	     id++) {
		tracker->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		if (tracker->reset)
			empty(tracker);
	}
}

int omh_tracker_check(const char *function, const void *tracker, enum omh_tracker_kind kind)
{
	const char *const name = kind == OMH_TRACKER_CACHE ? "cache" : "watcher";

	if (!tracker)
		return omh_error_null(function, name);
	if (atomic_load(&((const struct omh_tracker *)tracker)->kind) != kind)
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

struct omh_region *omh_region_new(struct omh_tracker *tracker, uintptr_t start, uintptr_t end)
{
	struct omh_region *region = omh_pool_take(&tracker->regions);

	if (!region && !(region = add_slab(&tracker->regions)))
		return NULL;
	atomic_store_explicit(&region->start, start, memory_order_relaxed);
	atomic_store_explicit(&region->end, end, memory_order_relaxed);
	atomic_store_explicit(&region->tracker, tracker, memory_order_relaxed);
	region->generation = omh_generation;
	return region;
}

void omh_region_free(struct omh_tracker *tracker, struct omh_region *region)
{
	omh_region_move(region, NULL);
	atomic_store_explicit(&region->tracker, NULL, memory_order_relaxed);
	omh_pool_give(&tracker->regions, region);
}

static void end_pending(struct omh_tracker *tracker, const struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&tracker->pending_used, memory_order_relaxed);

	/* Pairs with omh_invalidate_in(): a hook that no longer finds it here finds it in a layer.
	 */
	atomic_store_explicit(&tracker->pending_used, used & ~((uint64_t)1 << region->pending_slot),
			      memory_order_release);
}

void omh_tracker_abort(struct omh_tracker *tracker, struct omh_region *region)
{
	atomic_store_explicit(&region->ref->gate, 0, memory_order_relaxed);
	end_pending(tracker, region);
}

bool omh_tracker_begin(struct omh_tracker *tracker, struct omh_region *region)
{
	const uint64_t used = atomic_load_explicit(&tracker->pending_used, memory_order_relaxed);

	if (used == UINT64_MAX || omh_region_end(region) > OMH_ADDRESS_LIMIT ||
	    omh_region_length(region) >> OMH_GRANULE_BITS > UINT32_MAX)
		return false;
	region->pending_slot = (uint8_t)__builtin_ctzll(~used);
	atomic_store_explicit(&region->ref->gate, OMH_GATE_PENDING, memory_order_relaxed);
	/* These pair with omh_invalidate_in(); the second also with omh_flight_begin(). */
	atomic_store_explicit(&tracker->pending[region->pending_slot], region,
			      memory_order_release);
	atomic_store(&tracker->pending_used, used | (uint64_t)1 << region->pending_slot);
	if (!omh_flight_overlaps(omh_region_start(region), omh_region_end(region)))
		return true;
	omh_tracker_abort(tracker, region);
	return false;
}

/* Hits read the bits, so they are written only when they change. */
static inline void note_layer(struct omh_tracker *tracker, const struct omh_index *index)
{
	const uint64_t used = atomic_load_explicit(&tracker->layers_used, memory_order_relaxed);
	const uint64_t bit = (uint64_t)1 << (index - tracker->layers);

	if (!atomic_load_explicit(&index->root, memory_order_relaxed) != !(used & bit))
		/* Pairs with omh_invalidate_in(): a layer is skipped only once its gates are shut.
		 */
		atomic_store_explicit(&tracker->layers_used, used ^ bit, memory_order_release);
}

static void unindex(struct omh_tracker *tracker, struct omh_region *region)
{
	struct omh_index *index = region->index;

	if (!index)
		return;
	omh_index_remove(index, region, &tracker->nodes);
	region->index = NULL;
	note_layer(tracker, index);
}

int omh_tracker_commit(struct omh_tracker *tracker, struct omh_region *region, unsigned layer)
{
	struct omh_index *index = &tracker->layers[layer];
	uint64_t gate = OMH_GATE_PENDING;

	if (!omh_index_insert(index, region, &tracker->nodes)) {
		omh_tracker_abort(tracker, region);
		return -ENOMEM;
	}
	region->index = index;
	atomic_store_explicit(&region->ref->first,
			      index->tag + (omh_region_start(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	atomic_store_explicit(&region->ref->granules,
			      (uint32_t)(omh_region_length(region) >> OMH_GRANULE_BITS),
			      memory_order_relaxed);
	note_layer(tracker, index);
	/* Publishes the region to hits, which acquire the gate. */
	if (!atomic_compare_exchange_strong(&region->ref->gate, &gate, OMH_GATE_LIVE))
		unindex(tracker, region);
	end_pending(tracker, region);
	return gate ? 0 : -EAGAIN;
}

bool omh_tracker_withdraw(struct omh_tracker *tracker, struct omh_region *region)
{
	/* The gate first: once it is out of its layer, no hook would shut it. */
	const bool first = atomic_exchange(&region->ref->gate, 0);

	unindex(tracker, region);
	return first;
}

struct omh_region *omh_tracker_take_stale(struct omh_tracker *tracker)
{
	struct omh_region *stale;

	if (!atomic_load_explicit(&tracker->stale, memory_order_relaxed))
		return NULL;
	/* Pairs with the push in mark() in invalidate.c. */
	stale = atomic_exchange_explicit(&tracker->stale, NULL, memory_order_acquire);
	for (struct omh_region *region = stale; region; region = region->next_stale)
		unindex(tracker, region);
	return stale;
}
