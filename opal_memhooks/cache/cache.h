/* A registration cache, and a request of it: what the files of this folder share. */
#ifndef OMH_CACHE_H
#define OMH_CACHE_H

#include "cache/counts.h"
#include "events/host_memory.h"
#include "trace/trace.h"

/*
 * Each set of rights has indexes of its own, so merging never changes a page's rights. It has
 * several, for regions that overlap: index i is for the rights i % OMH_RIGHTS.
 */
#define OMH_RIGHTS 16u
/* The indexes for the rights 0, as bits. */
#define OMH_EACH_LAYER ((uint64_t)0x0001000100010001)

/* A registration's fixed cost is about that of pinning this many bytes. */
#define OMH_FIXED_COST ((size_t)256 << 10)

/* Every region is on one list, unless reg or dereg has it. The limits bound the first four. */
enum omh_cache_list {
	OMH_RESERVED = 1,     /* being registered, to be cached */
	OMH_CACHED,	      /* in the order in which eviction will look at them */
	OMH_AWAITING_BARRIER, /* invalid, but another thread's count may not be visible yet */
	OMH_AWAITING_PUT,     /* invalid, with a reference out that may have asked for much less */
	OMH_UNCACHED,	      /* never kept, and just what its reference asked for */
	OMH_TO_DEREGISTER,    /* idle, for omh_cache_unlock() */
};

struct omh_amount {
	size_t regions, bytes;
};

static inline bool omh_exceeds(struct omh_amount load, struct omh_amount limit)
{
	return load.regions > limit.regions || load.bytes > limit.bytes;
}

struct omh_cache {
	struct omh_region_set set;

	/* OMH_RIGHTS, or 0 where every get must take the slow path. */
	alignas(OMH_CACHE_LINE) _Atomic unsigned fast_rights;
	_Atomic bool fenced; /* each hit has a fence, and so reclaiming needs no barrier */
	_Atomic bool flushes_at_fork;
	bool traced;
	bool budgeted; /* it caches real host memory */
	unsigned extra_access;
	size_t alignment;
	size_t plain_length; /* the longest miss for omh_cache_miss_plainly(); 0 for none */
	struct omh_amount limit;
	size_t total_bytes; /* what is in use may take the cache past limit.bytes, up to this */
	struct omh_registrar registrar;
	const struct omh_device *given_device; /* NULL in a host cache */
	struct omh_device device;

	alignas(OMH_CACHE_LINE) struct omh_cache_locked {
		size_t registering; /* misses under way */
		size_t visitors;    /* threads that dropped the lock to call dereg or the device */
		struct omh_amount registered;
		size_t peak_bytes;
		size_t failed_length; /* of the last get that reg refused, or 0 since the like
					 succeeded */
		size_t budget_share;  /* its part of omh_budget_used */
		uint64_t hits_before, misses, invalidations, evictions;
		uint64_t barrier_due; /* in misses */

		/* budget.c */
		size_t own_in_use,
			all_in_use; /* cached bytes with a reference out, as last counted */
		size_t missed_since_count;

		/* evict.c */
		uint32_t now;
		uint32_t trust, trusted_interval; /* newcomers that are given that interval */
		struct omh_region *newest;

		/* shortage.c */
		struct omh_amount ceiling; /* what the registrar was last seen to allow */
		unsigned ceiling_uses;	   /* until a miss tries for more */
		unsigned futile_waits;
		struct omh_amount refused_beside;
		size_t refused_length;
		uint64_t refused_until, next_trial;
	} locked;

	_Atomic uint64_t unproven;
	_Atomic uint64_t deregs_begun, deregs_done; /* the first is written under the lock */
	_Atomic size_t owed;	    /* bytes that another cache needed, and could not take */
	uint32_t owed_coldness;	    /* under the lock: of regions that are colder than this */
	_Atomic bool needs_barrier; /* for omh_cache_progress() to read without the lock */
};
_Static_assert(sizeof(struct omh_cache) <= OMH_SET_BLOCK, "a cache fits a set's block");

struct omh_request {
	const char *function;
	uintptr_t base; /* this and the length are aligned */
	size_t length;
	unsigned access;
	bool uncached, exact;
	enum omh_memory memory;
	void *argument;
	struct omh_chunks *chunks; /* a device's, which the region takes over if it is kept */
};

static inline struct omh_list *omh_cache_list(struct omh_cache *cache, enum omh_cache_list list)
{
	return &cache->set.lists[list];
}

static inline bool omh_is_fenced(const struct omh_cache *cache)
{
	return atomic_load_explicit(&cache->fenced, memory_order_relaxed);
}

static inline bool omh_is_simulated(const struct omh_cache *cache)
{
	return atomic_load_explicit(&cache->set.simulated, memory_order_relaxed);
}

/* A hit on a region with a witness must ask that, so it stays out of the fast path's index. */
static inline unsigned omh_first_index(const struct omh_region *region)
{
	return region->access + (omh_has_witness(region) ? OMH_RIGHTS : 0);
}

static inline void omh_cache_count_unproven(struct omh_cache *cache, enum omh_memory memory)
{
	atomic_fetch_add_explicit(&cache->unproven, 1, memory_order_relaxed);
	omh_count_unproven(memory);
}

/* NULL unless it is a device's region that was kept. Stable while the region is held. */
static inline struct omh_chunks *omh_chunks_of(const struct omh_region *region)
{
	struct omh_chunks *const *const all = atomic_load(&omh_slab_of(region)->chunks);

	return all ? all[region->slot] : NULL;
}

static inline void omh_trace_region(const struct omh_cache *cache, enum omh_trace_kind kind,
				    const struct omh_region *region)
{
	if (unlikely(cache->traced))
		omh_trace(kind, omh_region_base(region), omh_region_length(region), region->access);
}

static inline int omh_cache_check(const char *function, const struct omh_cache *cache)
{
	return omh_set_check(function, cache, OMH_SET_CACHE);
}

#endif
