/* A set of regions that releases invalidate: what a cache and a watcher have in common. */
#ifndef OMH_SET_H
#define OMH_SET_H

#include <pthread.h>

#include "base/process.h"
#include "regions/index.h"

#define OMH_SETS 1024
#define OMH_INDEXES 64
#define OMH_PENDING_SLOTS 64
/* Room for the struct that starts with a set. */
#define OMH_SET_BLOCK 2560

#define OMH_EVERY_REGION ((struct omh_region *)OMH_CACHE_LINE)

enum omh_set_kind {
	OMH_SET_CLOSED,
	OMH_SET_CACHE,
	OMH_SET_WATCHER,
};

struct omh_region_set {
	/* Regions that overlap go in different indexes. */
	struct omh_index indexes[OMH_INDEXES];
	unsigned id;
	_Atomic uint64_t indexes_used; /* as bits */
	_Atomic enum omh_set_kind kind;
	void (*reset)(struct omh_region_set *set); /* NULL while the block is free */

	/* Regions between begin and commit. Hooks read these too. */
	alignas(OMH_CACHE_LINE) _Atomic uint64_t pending_used;
	_Atomic(struct omh_region *) pending[OMH_PENDING_SLOTS];

	/* What hooks have invalidated, still in its index. */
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
extern _Atomic(struct omh_region_set *) omh_sets[OMH_SETS];
extern _Atomic unsigned omh_sets_used;

/* Both take the life-cycle lock. reset empties the rest of the block, now and after a fork. The
 * caller sets the kind when it is ready, and back to closed before close. */
int omh_set_open(const char *function, void (*reset)(struct omh_region_set *),
		 struct omh_region_set **set);
void omh_set_close(struct omh_region_set *set);
void omh_sets_forked(void);
/* -EINVAL unless it is open, and of this kind. */
int omh_set_check(const char *function, const void *set, enum omh_set_kind kind);

/* The rest need the set's lock. */
struct omh_region *omh_region_new(struct omh_region_set *set, uintptr_t start, uintptr_t end);
void omh_region_free(struct omh_region_set *set, struct omh_region *region);

/* From now on a release invalidates the region. False if one is in flight. Else commit or abort.
 */
bool omh_set_begin(struct omh_region_set *set, struct omh_region *region);
/* Makes it live, in an index where its key is free: 0, -EAGAIN if it was released, or -ENOMEM. */
int omh_set_commit(struct omh_region_set *set, struct omh_region *region, unsigned which);
void omh_set_abort(struct omh_region_set *set, struct omh_region *region);

/* Takes a committed region out of its index and invalidates it. False if a hook did that first,
 * and so take_stale has returned it or will. */
bool omh_set_withdraw(struct omh_region_set *set, struct omh_region *region);
/* Withdrawn regions, chained by next_stale. */
struct omh_region *omh_set_take_stale(struct omh_region_set *set);

#endif
