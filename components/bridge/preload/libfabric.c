/* The doors of libfabric. Every domain, and so every cache, needs a fabric first. */
#include <rdma/fi_errno.h>

#include "components/bridge/libfabric/libfabric.h"
#include "door.h"

__typeof__(fi_fabric) door_fi_fabric;
__typeof__(fi_open) door_fi_open;

DOOR(door_fi_fabric, "fi_fabric@FABRIC_1.1")
int door_fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct door door = { .library = "libfabric",
				    .name = "fi_fabric",
				    .version = "FABRIC_1.1",
				    .handler = "omh_bridge_fi_fabric" };
	__typeof__(fi_fabric) *next = DOOR_NEXT(&door);
	__typeof__(omh_bridge_fi_fabric) *handler = next ? door_handler(&door) : NULL;

	if (handler)
		return handler(next, attr, fabric, context);
	return next ? next(attr, fabric, context) : -FI_ENOSYS;
}

DOOR(door_fi_open, "fi_open@FABRIC_1.5")
int door_fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
		 struct fid **fid, void *context)
{
	static struct door door = { .library = "libfabric",
				    .name = "fi_open",
				    .version = "FABRIC_1.5",
				    .handler = "omh_bridge_fi_open" };
	__typeof__(fi_open) *next = DOOR_NEXT(&door);
	__typeof__(omh_bridge_fi_open) *handler = next ? door_handler(&door) : NULL;

	if (handler)
		return handler(next, version, name, attr, attr_len, flags, fid, context);
	return next ? next(version, name, attr, attr_len, flags, fid, context) : -FI_ENOSYS;
}
