/*
 * The watches on UCX's regions. A region can be as small as 16 bytes, and only so many watches may
 * overlap, so regions on the same pages share one.
 */
#ifndef OMH_BRIDGE_UCX_WATCHES_H
#define OMH_BRIDGE_UCX_WATCHES_H

#include "abi.h"
#include "opal_memhooks.h"

struct omh_ucx_watch {
	struct omh_watch *watch;
	uintptr_t start, end;
	size_t users;
	bool is_listed;
	bool is_by_page; /* shared memory, whose check takes time for each page */
};

/* Before any other. A repeat does nothing. */
int omh_ucx_watches_open(void);

/* A fresh watch on the region's pages, or the error of omh_watch_add. */
int omh_ucx_watch_take(const struct ucx_region *region, struct omh_ucx_watch **taken);
void omh_ucx_watch_drop(struct omh_ucx_watch *shared);

#endif
