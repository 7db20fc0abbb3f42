/* What the preload calls in the bridge library for Open MPI. */
#ifndef OMH_BRIDGE_OMPI_DOOR_H
#define OMH_BRIDGE_OMPI_DOOR_H

#include "abi.h"
#include "components/bridge/job/export.h"

/* mca_rcache_base_module_create, by which every transport asks for its cache. */
typedef struct abi_rcache *omh_ompi_create_fn(const char *name, void *data, void *transport);

OMH_BRIDGE_EXPORT struct abi_rcache *
omh_bridge_ompi_create(omh_ompi_create_fn *next, const char *name, void *data, void *transport);

#endif
