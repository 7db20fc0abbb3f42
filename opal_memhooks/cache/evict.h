/* Which regions a full cache keeps. All of it needs the cache's lock. */
#ifndef OMH_EVICT_H
#define OMH_EVICT_H

#include "cache/cache.h"

/* For each miss that may be kept. overlapped is a cached region that it meets, or NULL. */
void omh_evict_note_miss(struct omh_cache *cache, struct omh_region *region,
			 const struct omh_region *overlapped);

/* For a reserved region that has just become live. */
static inline void omh_evict_note_cached(struct omh_cache *cache, struct omh_region *region)
{
	omh_list_remove(omh_cache_list(cache, OMH_RESERVED), region);
	omh_region_append(&cache->set, region, OMH_CACHED);
	/* With no history a newcomer could never show that it deserves to stay. */
	cache->locked.newest = cache->set.history || !cache->locked.evictions ? region : NULL;
}

/* False if no region is idle. */
bool omh_cache_evict_one(struct omh_cache *cache);
/* Evicts until the load is within the limit. False if too much is in use for that. */
bool omh_cache_make_room(struct omh_cache *cache, struct omh_amount limit);
/* Drains, and evicts idle regions until this many bytes will be deregistered or there are no more.
 * Gives those bytes. */
size_t omh_cache_shed(struct omh_cache *cache, size_t bytes);

/*
 * Caches compare their idle regions by coldness: OMH_HOT for one that was hit since it was last
 * looked at, and one more for each miss that the process has had since. These three look only at
 * the regions whose turn it is.
 */
#define OMH_HOT 1u
/* The greatest. 0 if no region is idle, and UINT32_MAX if one is invalid and not yet collected. */
uint32_t omh_cache_coldness(struct omh_cache *cache);
/* How many bytes are invalid or colder than this. It stops counting at enough. */
size_t omh_cache_cold_bytes(struct omh_cache *cache, size_t enough, uint32_t coldness);
/* shed, of those that are colder than this. */
size_t omh_cache_shed_cold(struct omh_cache *cache, size_t bytes, uint32_t coldness);

#endif
