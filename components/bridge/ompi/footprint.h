/*
 * Roughly which pages a cache has registered, so that a release of other memory can pass it by with
 * no lock. It errs only towards "may overlap": for addresses a multiple of 4 GiB apart, and for
 * removed pages while their granule has others.
 */
#ifndef OMH_BRIDGE_FOOTPRINT_H
#define OMH_BRIDGE_FOOTPRINT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OMH_FOOTPRINT_CELLS ((size_t)1 << 15)

/* Zeroed, it is empty. */
struct omh_footprint {
	/* For a granule of 32 pages: how many ranges touch it, above a bit for each page. */
	_Atomic uint64_t cells[OMH_FOOTPRINT_CELLS];
};

/* One caller at a time. A range is removed exactly as it was added. */
void omh_footprint_add(struct omh_footprint *footprint, const void *addr, size_t length);
void omh_footprint_remove(struct omh_footprint *footprint, const void *addr, size_t length);
/* Hook context. It sees every range whose add happened before the call. */
bool omh_footprint_may_overlap(const struct omh_footprint *footprint, const void *addr,
			       size_t length);

#endif
