/* What the preload and libopal_memhooks_ucx call in the bridge library. */
#ifndef OMH_BRIDGE_UCX_H
#define OMH_BRIDGE_UCX_H

#include <stdint.h>

#include "components/bridge/job/export.h"

typedef int8_t ucx_status;
#define UCX_UNSUPPORTED ((ucx_status)-22)
typedef ucx_status ucx_create_fn(const void *params, const char *name, void *stats, void **rcache);

OMH_BRIDGE_EXPORT int omh_bridge_ucx_attach(void);
OMH_BRIDGE_EXPORT int omh_bridge_ucx_detach(void);
OMH_BRIDGE_EXPORT ucx_status omh_bridge_ucx_create(ucx_create_fn *next, const void *params,
						   const char *name, void *stats, void **rcache);

#endif
