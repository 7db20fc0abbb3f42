/* Where a buffer's pages come from. */
#ifndef OMH_GUARD_PLACE_H
#define OMH_GUARD_PLACE_H

#include "opal_memhooks_guard.h"

/* Binds untouched pages as attr asks. The node, or a negative errno through omh_set_error.
 * Calls must not overlap. */
__attribute__((visibility("hidden"))) int omh_place(void *start, size_t length,
						    const struct omh_guard_attr *attr);

#endif
