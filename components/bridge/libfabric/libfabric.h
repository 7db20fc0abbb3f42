/* What the preload and libopal_memhooks_libfabric call in the bridge library. */
#ifndef OMH_BRIDGE_LIBFABRIC_H
#define OMH_BRIDGE_LIBFABRIC_H

#include <rdma/fabric.h>
#include <stdbool.h>

#include "components/bridge/job/export.h"
#include "providers.h"

OMH_BRIDGE_EXPORT int omh_bridge_libfabric_attach(void);
OMH_BRIDGE_EXPORT int omh_bridge_libfabric_detach(void);

/* After fi_fabric, and after fi_open of "mr_cache". function is the one that was called. */
OMH_BRIDGE_EXPORT void omh_bridge_libfabric_opened(const void *function,
						   const struct omh_provider *provider,
						   bool has_verbs_doors);
OMH_BRIDGE_EXPORT void omh_bridge_libfabric_cache_opened(const void *function, struct fid *cache);

/* Before each registration with verbs, if has_verbs_doors. */
OMH_BRIDGE_EXPORT void omh_bridge_libfabric_before_pinning(const void *addr, size_t length);

#endif
