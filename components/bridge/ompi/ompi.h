/* What Open MPI's three components share. */
#ifndef OMH_BRIDGE_OMPI_H
#define OMH_BRIDGE_OMPI_H

#include "abi.h"
#include "components/bridge/job/bridge.h"

#define OMH_OMPI_COMPONENT(project_name, framework_name, major)                                    \
	.mca_version = { 2, 1, 0 }, .project = project_name, .framework = framework_name,          \
	.framework_version = { major, 0, 0 }, .name = "omh",                                       \
	.version = { OMH_VERSION / 10000, OMH_VERSION / 100 % 100, OMH_VERSION % 100 }

/* ---- opal.c ---- */

/* What we use of the Open MPI that is loaded. */
extern struct omh_opal {
	const int *leave_pinned;
	const bool *leave_pinned_pipeline, *uses_threads;
	void (*release_hook)(void *addr, size_t length, bool in_allocator);
	void (*set_support)(int support);
	int (*add_progress)(int (*callback)(void)), (*remove_progress)(int (*callback)(void));
	int (*load_framework)(void *framework, int flags), (*close_framework)(void *framework);
	void *rcache_framework;
	size_t registration_offset; /* of struct abi_registration in a transport's registration */
	size_t rights_index;
} omh_opal;
/* Fills it in, or refuses an Open MPI whose layout is not that of abi.h. */
int omh_opal_find(void);
/* As grdma decides it. If not, that shares what is in use, and keeps nothing that can go stale. */
bool omh_opal_leaves_pinned(void);

/* ---- takeover.c ---- */

/* Finds Open MPI, and serves each grdma that it creates from now on. It is never undone. */
int omh_ompi_take_over(bool caches_are_loaded);
/* Reports that it keeps its own cache, because of omh_last_error(). */
void omh_ompi_give_up(void);

/* ---- module.c ---- */

/* Our cache for that transport, in front of its stock module. NULL and omh_last_error() if not. */
struct abi_rcache *omh_ompi_module_create(const struct abi_transport *transport,
					  struct abi_rcache *stock);

/* ---- feed.c ---- */

enum omh_ompi_feeder {
	OMH_OMPI_HOOK = 1 << 0,
	OMH_OMPI_MEMORY = 1 << 1
};

/* While either component has it started, Open MPI passes every page release on to UCX and
 * libfabric. */
int omh_ompi_feed_start(enum omh_ompi_feeder feeder);
void omh_ompi_feed_stop(enum omh_ompi_feeder feeder);
/* Whether either is in the process. */
bool omh_ompi_has_listeners(void);

/*
 * Our events start at an odd address, which tells them from those of Open MPI's patcher. They may
 * be precautions, and must not pass for the release of a registration in use.
 */
static inline bool omh_ompi_is_our_event(const void *addr)
{
	return (uintptr_t)addr & 1;
}

#endif
