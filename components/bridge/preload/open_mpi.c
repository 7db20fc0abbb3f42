/* The door of Open MPI's caches, for the job that does not load our components. */
#include "door.h"

#include <string.h>

#include "components/bridge/job/report.h"
#include "components/bridge/ompi/door.h"

omh_ompi_create_fn door_rcache_module_create;

DOOR(door_rcache_module_create, "mca_rcache_base_module_create" DOOR_UNVERSIONED)
struct abi_rcache *door_rcache_module_create(const char *name, void *data, void *transport)
{
	static struct door door = { .library = OMH_OMPI_LIBRARY,
				    .name = "mca_rcache_base_module_create" };
	omh_ompi_create_fn *next = DOOR_NEXT(&door);
	__typeof__(omh_bridge_ompi_create) *handler =
		next ? door_bridge("omh_bridge_ompi_create") : NULL;
	struct abi_rcache *rcache;

	if (handler)
		return handler(next, name, data, transport);
	rcache = next ? next(name, data, transport) : NULL;
	if (rcache && door_bridge_error() && strcmp(name, "grdma") == 0)
		omh_report_unprotected(OMH_RUNTIME_OPEN_MPI, "Open MPI keeps its own cache",
				       door_bridge_error());
	return rcache;
}
