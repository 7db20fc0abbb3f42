/* Registering what is not cached. */
#ifndef OMH_MISS_H
#define OMH_MISS_H

#include "cache/cache.h"

/* With no lock. Gives a reference. *registered says whether reg made its region, and not another
 * thread meanwhile. */
int omh_cache_miss(struct omh_cache *cache, const struct omh_request *request, struct omh_ref **ref,
		   bool *registered);

/* The same for a get with no flags, of whole pages that are known to be private memory of the host,
 * and that the cache may keep. It gives this in place of 0 if another thread's reg was first. */
#define OMH_FOUND_MEANWHILE 1
int omh_cache_miss_plainly(struct omh_cache *cache, uintptr_t base, size_t length, unsigned access,
			   struct omh_ref **ref, void *argument);

#endif
