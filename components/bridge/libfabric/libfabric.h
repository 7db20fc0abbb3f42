/* What the preload and libopal_memhooks_libfabric call in the bridge library. */
#ifndef OMH_BRIDGE_LIBFABRIC_H
#define OMH_BRIDGE_LIBFABRIC_H

#include <rdma/fabric.h>

#include "components/bridge/job/export.h"

OMH_BRIDGE_EXPORT int omh_bridge_libfabric_attach(void);
OMH_BRIDGE_EXPORT int omh_bridge_libfabric_detach(void);

/* Each makes its caller's call through next. */
OMH_BRIDGE_EXPORT int omh_bridge_fi_fabric(__typeof__(fi_fabric) *next, struct fi_fabric_attr *attr,
					   struct fid_fabric **fabric, void *context);
OMH_BRIDGE_EXPORT int omh_bridge_fi_open(__typeof__(fi_open) *next, uint32_t version,
					 const char *name, void *attr, size_t attr_len,
					 uint64_t flags, struct fid **fid, void *context);

#endif
