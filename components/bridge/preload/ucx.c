/* The doors of UCX's registration cache. */
#include "components/bridge/ucx/ucx.h"
#include "door.h"

ucx_create_fn door_rcache_create;

DOOR(door_rcache_create, "ucs_rcache_create" DOOR_UNVERSIONED)
ucx_status door_rcache_create(const void *params, const char *name, void *stats, void **rcache)
{
	static struct door door = { .library = "libucs",
				    .name = "ucs_rcache_create",
				    .handler = "omh_bridge_ucx_create" };
	ucx_create_fn *next = DOOR_NEXT(&door);
	__typeof__(omh_bridge_ucx_create) *handler = next ? door_handler(&door) : NULL;

	if (handler)
		return handler(next, params, name, stats, rcache);
	return next ? next(params, name, stats, rcache) : UCX_UNSUPPORTED;
}
