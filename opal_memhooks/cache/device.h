/* Caches of a device's memory. No lock of ours is held while a device's function runs. */
#ifndef OMH_DEVICE_H
#define OMH_DEVICE_H

#include "cache/cache.h"

/* Copies and checks the caller's table. */
int omh_device_read(struct omh_device *ours, const struct omh_device *theirs);

/* A reference to a cached region whose chunks are still those behind the range, or NULL. */
struct omh_ref *omh_device_find(struct omh_cache *cache, uintptr_t addr, size_t length,
				unsigned access);
/* omh_cache_miss(), for the bytes that were asked for. */
int omh_device_miss(struct omh_cache *cache, struct omh_request *request, uintptr_t addr,
		    size_t length, struct omh_ref **ref);
/* Of a held region: asks the device about each chunk, and invalidates the region if one has gone.
 */
bool omh_device_check(const struct omh_cache *cache, struct omh_region *region);
/* Called with the lock, which it drops meanwhile: retires those of the next so many regions whose
 * memory has gone. */
void omh_device_sweep(struct omh_cache *cache, size_t regions);

#endif
