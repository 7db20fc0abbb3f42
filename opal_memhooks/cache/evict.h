/* Which regions a full cache keeps. All of it needs the cache's lock. */
#ifndef OMH_EVICT_H
#define OMH_EVICT_H

#include "cache/cache.h"

/* For each miss that may be kept. overlapped is a cached region that it meets, or NULL. */
void omh_evict_note_miss(struct omh_cache *cache, struct omh_region *region,
			 const struct omh_region *overlapped);
/* For a region that has just become live. */
void omh_evict_note_cached(struct omh_cache *cache, struct omh_region *region);

/* False if no region is idle. */
bool omh_cache_evict_one(struct omh_cache *cache);
/* Evicts until the load is within the limit. False if too much is in use for that. */
bool omh_cache_make_room(struct omh_cache *cache, struct omh_amount limit);
/* Drains, and evicts idle regions until this many bytes will be deregistered or there are no more.
 * Gives those bytes. */
size_t omh_cache_shed(struct omh_cache *cache, size_t bytes);
/* shed, for another cache's sake: a region that has been hit since the last look stays. */
size_t omh_cache_shed_cold(struct omh_cache *cache, size_t bytes);

#endif
