/* A range of pages that is being tracked: a registration or a watch. */
#ifndef OMH_REGION_H
#define OMH_REGION_H

#include <stdalign.h>

#include "base/arena.h"
#include "base/hints.h"
#include "base/pause.h"
#include "regions/flight.h"

/*
 * A region's state is one word. It goes from pending to live, and from either to invalid, which is
 * neither, until the region is recycled. The low bits are its users: the threads whose own counts
 * may hold references. They change only while it is live, or idle under its set's lock.
 */
#define OMH_STATE_LIVE ((uint64_t)1 << 63)
#define OMH_STATE_PENDING ((uint64_t)1 << 62)
#define OMH_STATE_RELEASED ((uint64_t)1 << 61)	 /* it was a release that made it invalid */
#define OMH_STATE_REFERENCED ((uint64_t)1 << 60) /* hit since eviction last looked */
#define OMH_STATE_THREADS 60
#define OMH_STATE_USERS (OMH_STATE_REFERENCED - 1)

#define OMH_SLAB_REGIONS 128
#define OMH_NO_SET UINT16_MAX
#define OMH_NO_INDEX UINT8_MAX

/*
 * All that a hit reads of a region, packed so that many fit the processor's caches. Hooks and hits
 * read the atomic fields, here and below, of regions that have been recycled under them.
 */
struct omh_ref {
	_Atomic uint64_t state;
	_Atomic uint64_t first; /* its index's tag, plus its start in granules */
	_Atomic uint32_t granules;
	uint32_t id; /* its place in each thread's counts; never changes */
	void *key;   /* the registrar's, or a watch's argument */
};

struct omh_region {
	alignas(OMH_CACHE_LINE) _Atomic uintptr_t base; /* with its tag, if it has one */
	_Atomic size_t length;
	_Atomic uint32_t shared_count; /* references that no thread's counts hold */
	_Atomic uint16_t set;	       /* its set's id */
	uint8_t slot;		       /* in its slab; never changes */
	uint8_t cause;		       /* OMH_EVENT_*, written by the hook that invalidates it */

	/* Under the set's lock. */
	uint16_t generation;
	uint8_t access, list, index, pending_slot;
	uint16_t credit;	     /* what merge.c may spend on registering it again */
	uint32_t last_use, interval; /* by the clock of evict.c */
	struct omh_region *previous, *next;

	/* The hook's, like cause. While the region is free it is the pool's. */
	struct omh_region *next_stale;
};
_Static_assert(sizeof(struct omh_region) == OMH_CACHE_LINE, "next_stale is its last word");

struct omh_slab {
	struct omh_ref refs[OMH_SLAB_REGIONS];
	struct omh_region regions[OMH_SLAB_REGIONS];
	/* For each region, the device's chunks behind it. NULL until a device cache needs it. */
	_Atomic(struct omh_chunks **) chunks;
	/* For each region, the address of its witness. NULL until shared memory needs it. */
	_Atomic(_Atomic uintptr_t *) witnesses;
};

static inline struct omh_slab *omh_slab_of(const struct omh_region *region)
{
	return (struct omh_slab *)((char *)(region - region->slot) -
				   offsetof(struct omh_slab, regions));
}

/* From a region's ref to the region. */
static inline size_t omh_ref_distance(size_t slot)
{
	return offsetof(struct omh_slab, regions) +
	       slot * (sizeof(struct omh_region) - sizeof(struct omh_ref));
}

static inline struct omh_ref *omh_ref_of(const struct omh_region *region)
{
	return (struct omh_ref *)((uintptr_t)region - omh_ref_distance(region->slot));
}

static inline struct omh_region *omh_region_of(const struct omh_ref *ref)
{
	return (struct omh_region *)((uintptr_t)ref + omh_ref_distance(ref->id % OMH_SLAB_REGIONS));
}

/* Sequentially consistent, like every invalidation. */
static inline bool omh_is_live(const struct omh_ref *ref)
{
	return atomic_load(&ref->state) & OMH_STATE_LIVE;
}

static inline uintptr_t omh_region_base(const struct omh_region *region)
{
	return atomic_load_explicit(&region->base, memory_order_relaxed);
}

static inline size_t omh_region_length(const struct omh_region *region)
{
	return atomic_load_explicit(&region->length, memory_order_relaxed);
}

/* Indexes and releases know a region by its untagged bounds. */
static inline uintptr_t omh_region_start(const struct omh_region *region)
{
	return omh_untagged(omh_region_base(region));
}

static inline uintptr_t omh_region_end(const struct omh_region *region)
{
	return omh_region_start(region) + omh_region_length(region);
}

static inline void omh_region_place(struct omh_region *region, uintptr_t base, size_t length)
{
	atomic_store_explicit(&region->base, base, memory_order_relaxed);
	atomic_store_explicit(&region->length, length, memory_order_relaxed);
}

#endif
