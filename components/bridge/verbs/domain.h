/* The caches of the protection domains. Any thread may call these. */
#ifndef OMH_VERBS_DOMAIN_H
#define OMH_VERBS_DOMAIN_H

#include "verbs.h"

/* The rights that a cache knows. A domain has a second cache for relaxed ordering. */
#define VERBS_REMOTE_RIGHTS                                                                        \
	((unsigned)(OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ | OMH_ACCESS_REMOTE_ATOMIC))
#define VERBS_RIGHTS (VERBS_REMOTE_RIGHTS | OMH_ACCESS_LOCAL_WRITE)
#define VERBS_RELAXED_ORDERING (1u << 20) /* old headers lack its name */

/* A cached registration, which one caller has to itself. */
struct verbs_loan {
	struct omh_cache *cache;
	struct omh_ref *ref;
};

void verbs_domain_add(struct ibv_pd *pd);
/* The real region that covers the request, or NULL if the request is to be passed on. */
const struct ibv_mr *verbs_domain_lend(const struct verbs_request *request,
				       struct verbs_loan *loan);
void verbs_domain_take_back(const struct verbs_loan *loan);

/* Before pd goes. A cache with a region in use stays, and so the kernel refuses, as it should. */
void verbs_domain_close(const struct ibv_pd *pd);
/* Before a device is closed, which takes every region with it. */
void verbs_domain_close_device(const struct ibv_context *context);

/* Unpins what is idle. Whether there is any cache. */
bool verbs_domain_flush_all(void);

/* Says once why the cache that was asked for is not there. */
void verbs_domain_decline(const char *why);

#endif
