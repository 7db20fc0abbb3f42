/*
 * Part of the preload. Our Open MPI components speak for themselves, but only if they are loaded.
 * This notices the job in which they are not, which would else pass for one that has no cache.
 */
#include <dlfcn.h>
#include <string.h>

#include "components/bridge/job/bridge.h"
#include "components/bridge/ompi/abi.h"

/* A component that has been opened has either taken over, or said why it could not. Open MPI loads
 * the memory component also when it does not choose it, so only the result tells of that one. */
static bool is_accounted_for(const struct abi_rcache *rcache)
{
	char path[PATH_MAX];
	Dl_info info;

	return omh_bridge_locate("mca_hook_omh", path) ||
	       omh_bridge_locate("mca_rcache_omh", path) ||
	       (dladdr((const void *)rcache->finalize, &info) &&
		strstr(basename(info.dli_fname), "_omh."));
}

/* How every transport asks for its cache. */
struct abi_rcache *mca_rcache_base_module_create(const char *name, void *data, void *transport);
struct abi_rcache *mca_rcache_base_module_create(const char *name, void *data, void *transport)
{
	__typeof__(mca_rcache_base_module_create) *next =
		omh_bridge_next_symbol(OMH_OMPI_LIBRARY, __func__);
	struct abi_rcache *rcache = next ? next(name, data, transport) : NULL;

	if (rcache && strcmp(name, "grdma") == 0 && !is_accounted_for(rcache))
		omh_outcome_fall_short(
			omh_outcome_open("protect", OMH_OMPI_RUNTIME), OMH_UNPROTECTED,
			"Open MPI keeps its own cache",
			"it did not load our components (keep omh in --mca hook or --mca rcache, and "
			"our folder in OMPI_MCA_opal_mca_base_component_path)");
	return rcache;
}
