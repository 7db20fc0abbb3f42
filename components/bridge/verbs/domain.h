/* The caches of the protection domains. Any thread may call these. */
#ifndef OMH_VERBS_DOMAIN_H
#define OMH_VERBS_DOMAIN_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#include "opal_memhooks.h"

/* The rights that a cache knows. It is made for one choice of the others. */
#define VERBS_REMOTE_RIGHTS                                                                        \
	((unsigned)(OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ | OMH_ACCESS_REMOTE_ATOMIC))
#define VERBS_RIGHTS (VERBS_REMOTE_RIGHTS | OMH_ACCESS_LOCAL_WRITE)

/* The cache for such a registration, or NULL if it is to be passed on. The first for a domain
 * decides, by the code at caller, what is cached there. */
struct omh_cache *verbs_domain_cache(struct ibv_pd *pd, unsigned access, const void *caller);

/* Before pd goes. A cache with a region in use stays, and so the kernel refuses, as it should. */
void verbs_domain_close(const struct ibv_pd *pd);
/* Before a device is closed, which takes every region with it. */
void verbs_domain_close_device(const struct ibv_context *context);

/* Unpins what is idle. Whether there is any cache. */
bool verbs_domain_flush_all(void);

#endif
