/* The registration cache: cache.c is its life cycle, and hit.c, miss.c and reclaim.c its work. */
#ifndef OMH_CACHE_H
#define OMH_CACHE_H

#include "holder.h"
#include "trace.h"

/* Each set of rights has a layer of its own, so merging never changes a page's rights. */
#define OMH_RIGHTS 16u

struct omh_cache {
	struct omh_tracker tracker;

	/* OMH_RIGHTS, or 0 where every get and put must take the slow, fenced path. */
	alignas(OMH_CACHE_LINE) _Atomic unsigned fast_rights;
	bool traced;
	struct omh_registrar registrar;
	size_t max_regions, max_bytes;

	/* Under the tracker's lock. Every region is on one list; the limits bound the first three.
	 */
	alignas(OMH_CACHE_LINE) struct omh_cache_state {
		struct omh_list reserved; /* being registered, to be cached */
		struct omh_list cached;	  /* in the order of the eviction clock */
		struct omh_list doomed;	  /* shut, and waiting for a barrier */
		struct omh_list parked;	  /* shut or never cached, with a reference out */
		struct omh_list leaving;  /* idle, for omh_cache_unlock() to deregister */
		size_t registering;	  /* misses under way */
		uint64_t batches_begun;	  /* of deregistrations */
		uint64_t hits_before, misses, evictions, regions, bytes;
	} state;
	_Atomic uint64_t batches_done;
	_Atomic bool has_doomed; /* for omh_cache_progress() to read without the lock */
};
_Static_assert(sizeof(struct omh_cache) <= OMH_TRACKER_BLOCK, "a cache fits a tracker's block");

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
	return omh_tracker_check(function, cache, OMH_TRACKER_CACHE);
}

/* hit.c: a reference, or NULL. Takes no lock; it can miss by a race unless the caller holds it. */
struct omh_region *omh_cache_find(struct omh_cache *cache, const struct omh_request *request);

/* miss.c: *registered says whether reg made the region, and not another thread meanwhile. */
int omh_cache_miss(struct omh_cache *cache, const struct omh_request *request,
		   struct omh_region **region, bool *registered);

/* reclaim.c. lock collects what hooks invalidated; unlock deregisters what is leaving. */
extern _Atomic uint64_t omh_barriers;
extern OMH_TLS unsigned omh_registrar_depth; /* calls of reg and dereg that this thread is in */
void omh_cache_lock(struct omh_cache *cache);
void omh_cache_unlock(struct omh_cache *cache);
/* unlock in two halves, for a caller that cannot be cancelled and will take the lock again. */
struct omh_region *omh_cache_deregister(struct omh_cache *cache);
void omh_cache_forget(struct omh_cache *cache, struct omh_region *deregistered);
/* After a put on a shut region. Takes the lock; the rest need it. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_region *region);
void omh_cache_retire(struct omh_cache *cache, struct omh_region *region);
/* Makes the barrier that doomed regions wait for. */
void omh_cache_drain(struct omh_cache *cache);
bool omh_cache_is_over_limit(const struct omh_cache *cache);
/* Evicts until the limits hold. False if too much is in use for that. */
bool omh_cache_make_room(struct omh_cache *cache);
/* Drains, and evicts idle regions until this many bytes are leaving or there are no more. */
void omh_cache_shed(struct omh_cache *cache, size_t bytes);

#endif
