/* What the preload and libopal_memhooks_ucx call in the bridge library. */
#ifndef OMH_BRIDGE_UCX_H
#define OMH_BRIDGE_UCX_H

#include "abi.h"
#include "components/bridge/job/export.h"
#include "components/bridge/job/guard.h"

OMH_BRIDGE_EXPORT int omh_bridge_ucx_attach(void);
OMH_BRIDGE_EXPORT int omh_bridge_ucx_detach(void);

/*
 * One for each thread, in the preload. A handler leaves here what lets the doors serve that
 * thread's next hits on the same cache by themselves: a call of the handler would cost a tenth of a
 * hit.
 */
struct ucx_thread {
	const void *rcache, *table; /* guarded, or NULL */
	const struct omh_guard *guard;
	struct omh_guard_tally *tally;
	/* A use counts as a hit at once. These let a miss take that back. */
	bool get_is_counted;
	uintptr_t last_hit, last_hit_end; /* of the inlined kind, and its region's end */
	ucx_get_fn *next_get;		  /* for the handler, which has no argument to spare */
};

/* For a thread whose rcache or table is the one in use. False if a handler is needed. */
static inline bool ucx_count_quiet_hit(const struct ucx_thread *thread)
{
	if (!omh_guard_is_quiet(thread->guard) || thread->tally->hits >= thread->tally->report_at)
		return false;
	thread->tally->hits++;
	return true;
}

typedef ucx_status ucx_get_handler(void *rcache, void *addr, size_t length, void *a, void *b,
				   void *c, void *d, struct ucx_thread *thread);
/* For a region that ucs_pgtable_lookup has found in any table: the region, or NULL to hide it. */
typedef struct ucx_region *ucx_found_handler(const void *table, uintptr_t address,
					     struct ucx_region *region, struct ucx_thread *thread);

/* The doors' way into the guard. All are 0 until a cache has one. */
struct ucx_handlers {
	void (*_Atomic destroy)(void *rcache, ucx_destroy_fn *next);
	ucx_get_handler *_Atomic get;
	ucx_found_handler *_Atomic found;
	/* The code of ucs_rcache_get, whose own look-ups need no handler. */
	_Atomic uintptr_t get_start, get_size;
};

OMH_BRIDGE_EXPORT ucx_status omh_bridge_ucx_create(const struct ucx_params *params,
						   const char *name, void *stats, void **rcache,
						   ucx_create_fn *next,
						   struct ucx_handlers *handlers);

#endif
