/* What a miss needs of the reader of mappings, besides omh_maps_walk. Not from a hook. */
#ifndef OMH_MAPS_H
#define OMH_MAPS_H

#include "private.h"

/* Keeps /proc open for later walks. False if the kernel cannot be asked for a single mapping. */
bool omh_maps_keep_open(void);
/* Where it cannot: false if the range surely holds private anonymous memory alone. Only the first
 * call reads /proc; omh_maps_note keeps the answer true. */
bool omh_maps_may_hold_file(uintptr_t start, uintptr_t end);
void omh_maps_close(void);

#endif
