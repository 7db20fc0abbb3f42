/* Attaches at the first fi_fabric, however late libfabric was loaded. Every domain needs one. */
#include <pthread.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "components/bridge/common/bridge.h"
#include "opal_memhooks_libfabric.h"

static void attach(void)
{
	if (omh_libfabric_attach() != 0)
		omh_bridge_give_up("libfabric", "libfabric", "libfabric keeps its monitor");
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	__typeof__(fi_fabric) *next = omh_bridge_symbol("libfabric", "fi_fabric");

	if (!next)
		return -FI_ENOSYS;
	pthread_once(&once, attach);
	return next(attr, fabric, context);
}

/* Make way for a host with a monitor of its own: Open MPI gives up on libfabric if it is refused.
 */
int fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
	    struct fid **fid, void *context)
{
	__typeof__(fi_open) *next = omh_bridge_symbol("libfabric", "fi_open");

	if (!next)
		return -FI_ENOSYS;
	if (name && strcasecmp(name, "mr_cache") == 0)
		omh_libfabric_detach();
	return next(version, name, attr, attr_len, flags, fid, context);
}
