/* A set of regions that releases invalidate: what a cache and a watcher have in common. */
#ifndef OMH_SET_H
#define OMH_SET_H

#include <pthread.h>

#include "base/process.h"
#include "regions/index.h"

#define OMH_SETS 1024
#define OMH_INDEXES 64
/* An index's tag is its number in the process, above the granules of any range that a hit takes. */
#define OMH_TAG_SHIFT 46
#define OMH_PENDING_SLOTS 64
/* Each kind of set names its own lists, from 1 up. */
#define OMH_LISTS 7
#define OMH_NO_LIST 0
/* Room for the struct that starts with a set. */
#define OMH_SET_BLOCK 2560

#define OMH_EVERY_REGION ((struct omh_region *)OMH_CACHE_LINE)

enum omh_set_kind {
	OMH_SET_CLOSED,
	OMH_SET_CACHE,
	OMH_SET_WATCHER,
};

struct omh_list {
	struct omh_region *first, *last;
	size_t count, bytes;
};

struct omh_region_set {
	/* Regions that overlap go in different indexes. */
	struct omh_index indexes[OMH_INDEXES];
	unsigned id;
	_Atomic enum omh_set_kind kind;
	_Atomic uint64_t indexes_used;		   /* as bits */
	void (*reset)(struct omh_region_set *set); /* NULL while the block is free */
	_Atomic bool simulated;			   /* this process's releases pass it by */
	_Atomic unsigned wakes; /* whom to tell of work: OMH_CACHE_BACKGROUND and _WAKE */
	int wake_fd;

	/* Regions between begin and commit. Hooks read these too. */
	alignas(OMH_CACHE_LINE) _Atomic uint64_t pending_used;
	_Atomic uint64_t epoch; /* of its indexes: see omh_index_sweep() */
	/* What hooks have invalidated, still in its index. */
	_Atomic(struct omh_region *) stale;
	/* A region that a passing count may have made look held, or OMH_EVERY_REGION. */
	_Atomic(struct omh_region *) recheck;
	_Atomic unsigned hooks_inside; /* those that deliver and destroy must wait for */
	_Atomic uint64_t doubts;       /* of a watcher: 0 only while no watch has been released */
	_Atomic bool woken;	       /* and omh_cache_progress has not run since */
	_Atomic(struct omh_region *) pending[OMH_PENDING_SLOTS];

	pthread_mutex_t lock; /* never taken by a hook or a hit, nor held across a callback */
	struct omh_pool regions, nodes;
	struct omh_list lists[OMH_LISTS];
	/* For eviction. It is here because the arena takes nothing back, and this block lasts. */
	struct omh_history *history;
	size_t history_size;
};

/* Blocks stay here when closed, for the next open. */
extern _Atomic(struct omh_region_set *) omh_sets[OMH_SETS];
extern _Atomic unsigned omh_sets_used;

/* NULL if the region is free. Certain only while it is held, or under that set's lock. */
static inline struct omh_region_set *omh_set_of(const struct omh_region *region)
{
	const unsigned id = atomic_load_explicit(&region->set, memory_order_relaxed);

	return id == OMH_NO_SET ? NULL : atomic_load(&omh_sets[id]);
}

static inline bool omh_is_inherited(const struct omh_region *region)
{
	return region->generation != (uint16_t)omh_generation;
}

/* Both take the life-cycle lock. reset empties the rest of the block, now and after a fork. The
 * caller sets the kind when it is ready, and back to closed before close. */
int omh_set_open(const char *function, void (*reset)(struct omh_region_set *),
		 struct omh_region_set **set);
void omh_set_close(struct omh_region_set *set);
void omh_sets_forked(void);

int omh_set_refuse(const char *function, const void *set, enum omh_set_kind kind);
/* -EINVAL unless it is open, and of this kind. */
static inline int omh_set_check(const char *function, const void *set, enum omh_set_kind kind)
{
	if (set && atomic_load(&((const struct omh_region_set *)set)->kind) == kind)
		return 0;
	return omh_set_refuse(function, set, kind);
}

/* The rest need the set's lock. */

/* Leaves the set's spare memory to every set. */
void omh_set_trim(struct omh_region_set *set);

static inline void omh_list_remove(struct omh_list *list, struct omh_region *region)
{
	*(region->previous ? &region->previous->next : &list->first) = region->next;
	*(region->next ? &region->next->previous : &list->last) = region->previous;
	list->count--;
	list->bytes -= omh_region_length(region);
	region->list = OMH_NO_LIST;
}

/* Of a region that is on no list. */
static inline void omh_region_append(struct omh_region_set *set, struct omh_region *region,
				     unsigned list)
{
	struct omh_list *const to = &set->lists[list];

	region->list = (uint8_t)list;
	region->previous = to->last;
	region->next = NULL;
	*(to->last ? &to->last->next : &to->first) = region;
	to->last = region;
	to->count++;
	to->bytes += omh_region_length(region);
}

/* Moves the region from its list, if any, to the end of this one, if any. */
static inline void omh_region_move(struct omh_region_set *set, struct omh_region *region,
				   unsigned list)
{
	if (region->list != OMH_NO_LIST)
		omh_list_remove(&set->lists[region->list], region);
	if (list != OMH_NO_LIST)
		omh_region_append(set, region, list);
}

/* Of an invalid region, whose state no other thread changes. */
static inline void omh_region_set_state(const struct omh_region *region, uint64_t flags)
{
	_Atomic uint64_t *const state = &omh_ref_of(region)->state;
	const uint64_t users = atomic_load_explicit(state, memory_order_relaxed) & OMH_STATE_USERS;

	atomic_store_explicit(state, users | flags, memory_order_relaxed);
}

/* False when there is no memory. */
bool omh_set_add_regions(struct omh_region_set *set);

static inline struct omh_region *omh_region_new(struct omh_region_set *set, uintptr_t base,
						size_t length)
{
	struct omh_region *region;

	if (unlikely(!set->regions.count) && !omh_set_add_regions(set))
		return NULL;
	region = omh_pool_pop(&set->regions);
	omh_region_place(region, base, length);
	atomic_store_explicit(&region->set, (uint16_t)set->id, memory_order_relaxed);
	region->generation = (uint16_t)omh_generation;
	region->index = OMH_NO_INDEX;
	region->credit = 0;
	omh_region_set_state(region, 0);
	return region;
}

static inline void omh_region_free(struct omh_region_set *set, struct omh_region *region)
{
	omh_region_move(set, region, OMH_NO_LIST);
	atomic_store_explicit(&region->set, OMH_NO_SET, memory_order_relaxed);
	omh_pool_give(&set->regions, region);
}

/* From now on a release invalidates the region. False if one is in flight; else commit or abort. */
bool omh_set_begin(struct omh_region_set *set, struct omh_region *region);
/* Makes it live, in an index where its key is free. Gives 0, -EAGAIN if it was released, or
 * -ENOMEM, which leaves it pending. */
int omh_set_commit(struct omh_region_set *set, struct omh_region *region, unsigned index);
void omh_set_abort(struct omh_region_set *set, struct omh_region *region);

/* Invalidates a committed region and takes it out of its index. False if a hook invalidated it
 * first, and so take_stale has returned it or will. */
bool omh_set_withdraw(struct omh_region_set *set, struct omh_region *region);
/* Withdrawn regions, chained by next_stale. */
struct omh_region *omh_set_take_stale(struct omh_region_set *set);

#endif
