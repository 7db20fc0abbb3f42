/* Attaches at the first fi_fabric, however late libfabric was loaded. Every domain needs one. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "components/bridge/job/bridge.h"
#include "libfabric.h"

static atomic_bool host_has_monitor;
static _Thread_local const char *provider; /* of the fabric that is being opened */

/* Open MPI's monitor is fed by our components there, which speak for it. */
static bool is_fed_by_host(void)
{
	char path[PATH_MAX];

	return host_has_monitor && (omh_bridge_locate("mca_hook_omh", path) ||
				    omh_bridge_locate("mca_memory_omh", path));
}

/* omh protect asks whether the job is safe, and it is where libfabric has no cache to go stale. */
static bool is_excused(void)
{
	static const char *const cacheless[] = { "net", "shm", "sm2", "sockets", "tcp", "udp" };
	const char *monitor = getenv("FI_MR_CACHE_MONITOR");
	bool excused = monitor && strcmp(monitor, "disabled") == 0;

	for (size_t i = 0; provider && i < sizeof(cacheless) / sizeof(*cacheless); i++)
		excused |= strncmp(provider, cacheless[i], strlen(cacheless[i])) == 0;
	return excused && getenv(OMH_OUTCOME_VARIABLE);
}

static void attach(void)
{
	if (!is_fed_by_host() && omh_bridge_libfabric_attach() != 0 && !is_excused())
		omh_bridge_give_up("libfabric", "libfabric", "libfabric keeps its monitor");
}

int omh_bridge_fi_fabric(__typeof__(fi_fabric) *next, struct fi_fabric_attr *attr,
			 struct fid_fabric **fabric, void *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	provider = attr ? attr->prov_name : NULL;
	pthread_once(&once, attach);
	return next(attr, fabric, context);
}

/* Makes way for a host's own monitor: Open MPI gives up on libfabric if it is refused. */
int omh_bridge_fi_open(__typeof__(fi_open) *next, uint32_t version, const char *name, void *attr,
		       size_t attr_len, uint64_t flags, struct fid **fid, void *context)
{
	if (name && strcasecmp(name, "mr_cache") == 0) {
		host_has_monitor = true;
		omh_bridge_libfabric_detach();
	}
	return next(version, name, attr, attr_len, flags, fid, context);
}
