/* The doors of UCX's registration cache. Only the creation of one loads the bridge library. */
#include "door.h"

#include "components/bridge/job/report.h"
#include "components/bridge/ucx/ucx.h"

#define UCS_DOOR(function)                                                                         \
	{                                                                                          \
		.library = "libucs", .name = "ucs_" #function                                      \
	}

ucx_create_fn door_rcache_create;
ucx_destroy_fn door_rcache_destroy;
ucx_get_fn door_rcache_get;
ucx_lookup_fn door_pgtable_lookup;

static struct door create_door = UCS_DOOR(rcache_create), destroy_door = UCS_DOOR(rcache_destroy),
		   get_door = UCS_DOOR(rcache_get), lookup_door = UCS_DOOR(pgtable_lookup);

/* Set before the first cache exists, and whoever hands a cache to a thread orders that. */
static struct {
	__typeof__(omh_bridge_ucx_destroy) *_Atomic destroy;
	__typeof__(omh_bridge_ucx_get) *_Atomic get;
	__typeof__(omh_bridge_ucx_found) *_Atomic found;
} handlers;
#define HANDLER(name) atomic_load_explicit(&handlers.name, memory_order_relaxed)

/* A page table is plain data, so any copy of UCX can search it. */
static ucx_lookup_fn *_Atomic lookup;

static __attribute__((noinline, cold)) ucx_lookup_fn *find_lookup(const void *caller)
{
	ucx_lookup_fn *next = door_next(&lookup_door, caller);

	lookup = next;
	return next;
}

DOOR(door_rcache_create, "ucs_rcache_create" DOOR_UNVERSIONED)
ucx_status door_rcache_create(const struct ucx_params *params, const char *name, void *stats,
			      void **rcache)
{
	ucx_create_fn *next = DOOR_NEXT(&create_door);
	__typeof__(omh_bridge_ucx_create) *handler =
		next ? door_bridge("omh_bridge_ucx_create") : NULL;
	ucx_status status;

	if (!next)
		return UCX_UNSUPPORTED;
	/* Now, because UCX looks regions up with its locks held. */
	find_lookup((const void *)next);
	if (handler) {
		handlers.destroy = door_bridge("omh_bridge_ucx_destroy");
		handlers.get = door_bridge("omh_bridge_ucx_get");
		handlers.found = door_bridge("omh_bridge_ucx_found");
		return handler(next, params, name, stats, rcache);
	}
	status = next(params, name, stats, rcache);
	if (status == UCX_OK && door_bridge_error() &&
	    (ucx_tail_of(params)->events & UCX_EVENT_VM_UNMAPPED))
		omh_report_unprotected(OMH_RUNTIME_UCX, "UCX's cache is not guarded",
				       door_bridge_error());
	return status;
}

DOOR(door_rcache_destroy, "ucs_rcache_destroy" DOOR_UNVERSIONED)
void door_rcache_destroy(void *rcache)
{
	ucx_destroy_fn *next = DOOR_NEXT(&destroy_door);
	__typeof__(omh_bridge_ucx_destroy) *handler = HANDLER(destroy);

	if (handler)
		handler(next, rcache);
	else
		next(rcache);
}

DOOR(door_rcache_get, "ucs_rcache_get" DOOR_UNVERSIONED)
ucx_status door_rcache_get(void *rcache, void *addr, size_t length, void *a, void *b, void *c,
			   void *d, void *e)
{
	const struct ucx_get call = { rcache, addr, length, { a, b, c, d, e } };
	ucx_get_fn *next = DOOR_NEXT(&get_door);
	__typeof__(omh_bridge_ucx_get) *handler = HANDLER(get);

	return handler ? handler(next, &call) : ucx_call_get(next, &call);
}

DOOR(door_pgtable_lookup, "ucs_pgtable_lookup" DOOR_UNVERSIONED)
struct ucx_region *door_pgtable_lookup(const void *table, uintptr_t address)
{
	ucx_lookup_fn *next = atomic_load_explicit(&lookup, memory_order_relaxed);
	struct ucx_region *region =
		(next ? next : find_lookup(__builtin_return_address(0)))(table, address);
	__typeof__(omh_bridge_ucx_found) *handler = HANDLER(found);

	return region && handler ? handler(table, address, region) : region;
}
