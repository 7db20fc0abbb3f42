/* The cache's lock, and the way out of a cache. */
#ifndef OMH_RECLAIM_H
#define OMH_RECLAIM_H

#include "cache/cache.h"

/* lock collects what hooks invalidated; unlock deregisters what is idle and invalid. */
extern _Atomic uint64_t omh_barriers;
extern OMH_TLS unsigned omh_registrar_depth; /* calls of reg and dereg that this thread is in */
void omh_cache_lock(struct omh_cache *cache);
void omh_cache_unlock(struct omh_cache *cache);
/* unlock in two halves, for a caller that cannot be cancelled and will take the lock again. */
struct omh_region *omh_cache_deregister(struct omh_cache *cache);
void omh_cache_forget(struct omh_cache *cache, struct omh_region *deregistered);
/* After a put on an invalid region. Takes the lock; the rest need it. */
void omh_cache_reclaim(struct omh_cache *cache, struct omh_region *region);
void omh_cache_retire(struct omh_cache *cache, struct omh_region *region);
/* Makes the barrier that invalid regions await. */
void omh_cache_drain(struct omh_cache *cache);
bool omh_cache_is_over_limit(const struct omh_cache *cache);
/* Evicts until the limits hold. False if too much is in use for that. */
bool omh_cache_make_room(struct omh_cache *cache);
/* Drains, and evicts idle regions until this many bytes will be deregistered or there are no more.
 */
void omh_cache_shed(struct omh_cache *cache, size_t bytes);

#endif
