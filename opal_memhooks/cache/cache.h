/* A registration cache, and a request of it: what the files of this folder share. */
#ifndef OMH_CACHE_H
#define OMH_CACHE_H

#include "base/trace.h"
#include "cache/counts.h"

/* Each set of rights has an index of its own, so merging never changes a page's rights. */
#define OMH_RIGHTS 16u

struct omh_cache {
	struct omh_region_set set;

	/* OMH_RIGHTS, or 0 where every get and put must take the slow, fenced path. */
	alignas(OMH_CACHE_LINE) _Atomic unsigned fast_rights;
	bool traced;
	struct omh_registrar registrar;
	size_t max_regions, max_bytes;

	/* Under the set's lock. Every region is on one list; the limits bound the first three.
	 */
	alignas(OMH_CACHE_LINE) struct omh_cache_locked {
		struct omh_list reserved;	  /* being registered, to be cached */
		struct omh_list cached;		  /* in the order of the eviction clock */
		struct omh_list awaiting_barrier; /* invalid, and waiting for a barrier */
		struct omh_list awaiting_put;  /* invalid or never cached, with a reference out */
		struct omh_list to_deregister; /* idle, for omh_cache_unlock() to deregister */
		size_t registering;	       /* misses under way */
		uint64_t batches_begun;	       /* of deregistrations */
		uint64_t hits_before, misses, evictions, regions, bytes;
	} locked;
	_Atomic uint64_t batches_done;
	_Atomic bool needs_barrier; /* for omh_cache_progress() to read without the lock */
};
_Static_assert(sizeof(struct omh_cache) <= OMH_SET_BLOCK, "a cache fits a set's block");

struct omh_request {
	const char *function;
	uintptr_t start, end; /* whole pages */
	unsigned access;
	bool uncached;
	void *argument;
};

static inline void omh_trace_region(const struct omh_cache *cache, enum omh_trace_kind kind,
				    const struct omh_region *region)
{
	if (cache->traced)
		omh_trace(kind, omh_region_start(region), omh_region_length(region),
			  region->access);
}

static inline int omh_cache_check(const char *function, const struct omh_cache *cache)
{
	return omh_set_check(function, cache, OMH_SET_CACHE);
}

#endif
