/* A range of pages that is being tracked: a registration or a watch. */
#ifndef OMH_REGION_H
#define OMH_REGION_H

#include <stdalign.h>

#include "base/arena.h"
#include "base/os.h"
#include "component.h"

/* A state of 0 is invalid for good. The low bits are the threads that may hit without writing it.
 */
#define OMH_STATE_LIVE ((uint64_t)1 << 63)
#define OMH_STATE_PENDING ((uint64_t)1 << 62)
#define OMH_STATE_THREADS 62

#define OMH_SLAB_REGIONS 128

struct omh_list {
	struct omh_region *first, *last;
	size_t count, bytes;
};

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
	alignas(OMH_CACHE_LINE) struct omh_ref *ref; /* never changes */
	_Atomic uintptr_t start, end;
	_Atomic uint32_t shared_count; /* references that no thread's counts hold */
	_Atomic uint64_t users;	       /* the threads whose counts matter, as in the state */
	_Atomic(struct omh_region_set *) set;

	/* Written by the hook that invalidates it. */
	struct omh_region *next_stale;
	unsigned cause; /* OMH_EVENT_* */

	/* Under the set's lock. */
	unsigned generation;
	uint8_t access, pending_slot;
	size_t credit; /* bytes that merging may still register again */
	struct omh_list *list;
	struct omh_region *previous, *next;
	struct omh_index *index; /* that holds it, or NULL */
};
_Static_assert(offsetof(struct omh_region, index) + 2 * sizeof(void *) <= sizeof(struct omh_region),
	       "the last word is the pool's");

struct omh_slab {
	struct omh_ref refs[OMH_SLAB_REGIONS];
	struct omh_region regions[OMH_SLAB_REGIONS];
};

static inline struct omh_region *omh_region_of(const struct omh_ref *ref)
{
	const size_t i = ref->id % OMH_SLAB_REGIONS;

	return &((struct omh_slab *)(ref - i))->regions[i];
}

/* Sequentially consistent, like every invalidation of a live region. */
static inline bool omh_is_live(const struct omh_ref *ref)
{
	return atomic_load(&ref->state) & OMH_STATE_LIVE;
}

static inline uintptr_t omh_region_start(const struct omh_region *region)
{
	return atomic_load_explicit(&region->start, memory_order_relaxed);
}

static inline uintptr_t omh_region_end(const struct omh_region *region)
{
	return atomic_load_explicit(&region->end, memory_order_relaxed);
}

static inline size_t omh_region_length(const struct omh_region *region)
{
	return omh_region_end(region) - omh_region_start(region);
}

/* Moves the region from its list, if any, to the end of this one, if any. */
static inline void omh_region_move(struct omh_region *region, struct omh_list *to)
{
	struct omh_list *from = region->list;

	if (from) {
		*(region->previous ? &region->previous->next : &from->first) = region->next;
		*(region->next ? &region->next->previous : &from->last) = region->previous;
		from->count--;
		from->bytes -= omh_region_length(region);
	}
	region->list = to;
	if (to) {
		region->previous = to->last;
		region->next = NULL;
		*(to->last ? &to->last->next : &to->first) = region;
		to->last = region;
		to->count++;
		to->bytes += omh_region_length(region);
	}
}

#endif
