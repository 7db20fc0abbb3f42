/* What the preload and libopal_memhooks_ucx call in the bridge library. */
#ifndef OMH_BRIDGE_UCX_H
#define OMH_BRIDGE_UCX_H

#include "abi.h"
#include "components/bridge/job/export.h"

OMH_BRIDGE_EXPORT int omh_bridge_ucx_attach(void);
OMH_BRIDGE_EXPORT int omh_bridge_ucx_detach(void);

/* These three make their caller's call through next. */
OMH_BRIDGE_EXPORT ucx_status omh_bridge_ucx_create(ucx_create_fn *next,
						   const struct ucx_params *params,
						   const char *name, void *stats, void **rcache);
OMH_BRIDGE_EXPORT void omh_bridge_ucx_destroy(ucx_destroy_fn *next, void *rcache);
OMH_BRIDGE_EXPORT ucx_status omh_bridge_ucx_get(ucx_get_fn *next, const struct ucx_get *call);

/* For a region that ucs_pgtable_lookup has found in any table: the region, or NULL to hide it. */
OMH_BRIDGE_EXPORT struct ucx_region *omh_bridge_ucx_found(const void *table, uintptr_t address,
							  struct ucx_region *region);

#endif
