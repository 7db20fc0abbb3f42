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

/* Set before a guarded cache is returned, and whoever hands it to a thread orders that. */
static struct ucx_handlers handlers;
static OMH_TLS struct ucx_thread thread;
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
	if (handler)
		return handler(params, name, stats, rcache, next, &handlers);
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

	if (HANDLER(destroy))
		HANDLER(destroy)(rcache, next);
	else
		next(rcache);
}

/* Apart, so that the door need save no registers. It has more arguments than the door, and so
 * cannot be a tail call that writes over e, which may be a variable of the door's caller. */
static __attribute__((noinline)) ucx_status get_slowly(void *rcache, void *addr, size_t length,
						       void *a, void *b, void *c, void *d, void *e,
						       const void *caller)
{
	ucx_get_handler *handler = HANDLER(get);

	thread.next_get = door_next(&get_door, caller);
	if (handler)
		return handler(rcache, addr, length, a, b, c, d, &thread);
	return thread.next_get(rcache, addr, length, a, b, c, d, e);
}

DOOR(door_rcache_get, "ucs_rcache_get" DOOR_UNVERSIONED)
ucx_status door_rcache_get(void *rcache, void *addr, size_t length, void *a, void *b, void *c,
			   void *d, void *e)
{
	const void *const caller = __builtin_return_address(0);
	ucx_get_fn *next = door_known_next(&get_door, caller);

	if (__builtin_expect(!next || rcache != thread.rcache || !ucx_count_quiet_hit(&thread), 0))
		return get_slowly(rcache, addr, length, a, b, c, d, e, caller);
	thread.get_is_counted = true;
	return next(rcache, addr, length, a, b, c, d, e);
}

static __attribute__((noinline)) struct ucx_region *look_up(const void *table, uintptr_t address,
							    const void *caller)
{
	ucx_lookup_fn *next = atomic_load_explicit(&lookup, memory_order_relaxed);
	struct ucx_region *region = (next ? next : find_lookup(caller))(table, address);
	ucx_found_handler *handler = HANDLER(found);

	if (!region || !handler)
		return region;
	if (table != thread.table || !ucx_count_quiet_hit(&thread))
		return handler(table, address, region, &thread);
	thread.last_hit = address;
	thread.last_hit_end = region->end;
	return region;
}

DOOR(door_pgtable_lookup, "ucs_pgtable_lookup" DOOR_UNVERSIONED)
struct ucx_region *door_pgtable_lookup(const void *table, uintptr_t address)
{
	const void *const caller = __builtin_return_address(0);

	if ((uintptr_t)caller - HANDLER(get_start) < HANDLER(get_size))
		return atomic_load_explicit(&lookup, memory_order_relaxed)(table, address);
	return look_up(table, address, caller);
}
