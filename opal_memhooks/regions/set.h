/* A set of regions that releases invalidate: what a cache and a watcher have in common. */
#ifndef OMH_SET_H
#define OMH_SET_H

#include <pthread.h>

#include "base/process.h"
#include "regions/index.h"

#define OMH_TRACKERS 1024
#define OMH_LAYERS 64
#define OMH_PENDING_SLOTS 64
/* Room for the struct that starts with a tracker. */
#define OMH_TRACKER_BLOCK 2560

#define OMH_EVERY_REGION ((struct omh_region *)OMH_CACHE_LINE)

enum omh_tracker_kind {
	OMH_TRACKER_CLOSED,
	OMH_TRACKER_CACHE,
	OMH_TRACKER_WATCHER,
};

struct omh_tracker {
	/* Regions that overlap go in different layers. */
	struct omh_index layers[OMH_LAYERS];
	unsigned id;
	_Atomic uint64_t layers_used; /* as bits */
	_Atomic enum omh_tracker_kind kind;
	void (*reset)(struct omh_tracker *tracker); /* NULL while the block is free */

	/* Regions between begin and commit. Hooks read these too. */
	alignas(OMH_CACHE_LINE) _Atomic uint64_t pending_used;
	_Atomic(struct omh_region *) pending[OMH_PENDING_SLOTS];

	/* What hooks have invalidated, still in its layer. */
	_Atomic(struct omh_region *) stale;
	_Atomic uint64_t invalidations;
	/* A region that a passing count may have made look held, or OMH_EVERY_REGION. */
	_Atomic(struct omh_region *) recheck;

	pthread_mutex_t lock; /* never taken by a hook or a hit, nor held across a callback */
	struct omh_pool regions, nodes;
};

static inline bool omh_is_inherited(const struct omh_region *region)
{
	return region->generation != omh_generation;
}

/* Blocks stay here when closed, for the next open. */
extern _Atomic(struct omh_tracker *) omh_trackers[OMH_TRACKERS];
extern _Atomic unsigned omh_trackers_used;

/* Both take the life-cycle lock. reset empties the rest of the block, now and after a fork. The
 * caller sets the kind when it is ready, and back to closed before close. */
int omh_tracker_open(const char *function, void (*reset)(struct omh_tracker *),
		     struct omh_tracker **tracker);
void omh_tracker_close(struct omh_tracker *tracker);
void omh_trackers_forked(void);
/* -EINVAL unless it is open, and of this kind. */
int omh_tracker_check(const char *function, const void *tracker, enum omh_tracker_kind kind);

/* The rest need the tracker's lock. */
struct omh_region *omh_region_new(struct omh_tracker *tracker, uintptr_t start, uintptr_t end);
void omh_region_free(struct omh_tracker *tracker, struct omh_region *region);

/* From now on a release shuts the region's gate. False if one is in flight. Else commit or abort.
 */
bool omh_tracker_begin(struct omh_tracker *tracker, struct omh_region *region);
/* Makes it live, in a layer where its key is free: 0, -EAGAIN if it was released, or -ENOMEM. */
int omh_tracker_commit(struct omh_tracker *tracker, struct omh_region *region, unsigned layer);
void omh_tracker_abort(struct omh_tracker *tracker, struct omh_region *region);

/* Takes a committed region out of its layer and shuts its gate. False if a hook did that first,
 * and so take_stale has returned it or will. */
bool omh_tracker_withdraw(struct omh_tracker *tracker, struct omh_region *region);
/* Withdrawn regions, chained by next_stale. */
struct omh_region *omh_tracker_take_stale(struct omh_tracker *tracker);

#endif
