/* The guard on one of UCX's caches. */
#ifndef OMH_BRIDGE_UCX_HITS_H
#define OMH_BRIDGE_UCX_HITS_H

#include "ucx.h"

/* The functions of the cache's own libucs with which a region is dropped. */
struct omh_ucx_functions {
	void (*invalidate)(void *rcache, struct ucx_region *region, void (*done)(void *arg),
			   void *arg);
	void (*put)(void *rcache, struct ucx_region *region);
};

/*
 * Guards a cache that is new and empty. is_inner says that another of UCX's caches may hold the
 * same registrations, and counts for both. After a failure the cache is as it was.
 */
int omh_ucx_guard(void *rcache, const struct omh_ucx_functions *functions, bool is_inner);
/* Fills in the three functions. */
void omh_ucx_set_handlers(struct ucx_handlers *handlers);

#endif
