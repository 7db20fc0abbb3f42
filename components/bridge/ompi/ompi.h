/* What Open MPI's two components share. Each has a copy of its own. */
#ifndef OMH_BRIDGE_OMPI_H
#define OMH_BRIDGE_OMPI_H

#include "components/bridge/common/bridge.h"

#define OMH_OMPI_LIBRARY "libopen-pal"
#define OMH_OMPI_COMPONENT                                                                         \
	.mca_component_name = "omh",                                                               \
	MCA_BASE_MAKE_VERSION(component, OMH_VERSION / 10000, OMH_VERSION / 100 % 100,             \
			      OMH_VERSION % 100)

/* From start to stop, every page release goes to omh_ompi_release. */
int omh_ompi_start(const char *bridge);
void omh_ompi_stop(void);
/* Drops what overlaps the range from every cache that Open MPI feeds. Hook context. */
void omh_ompi_release(void *addr, size_t length);

/* Makes every grdma cache that is created from now on safe under threads. It is never undone. */
int omh_ompi_guard_grdma(void);

/*
 * Open MPI exits if a range starts at the base of a registration in use, and our events may be
 * precautions, or precede a call that fails. No base is odd.
 */
static inline void omh_ompi_avoid_base(void **addr, size_t *length)
{
	uintptr_t start = (uintptr_t)*addr, skip = ~start & 1;

	*addr = (void *)(start + skip);
	*length = *length > skip ? *length - skip : 1;
}

#endif
