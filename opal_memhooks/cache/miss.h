/* Registering what is not cached. */
#ifndef OMH_MISS_H
#define OMH_MISS_H

#include "cache/cache.h"

/* With no lock. Gives a reference. *registered says whether reg made its region, and not another
 * thread meanwhile. */
int omh_cache_miss(struct omh_cache *cache, const struct omh_request *request, struct omh_ref **ref,
		   bool *registered);

#endif
