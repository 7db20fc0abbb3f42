/* Choosing, proving and asking the memory components. */
#ifndef OMH_FRAMEWORK_H
#define OMH_FRAMEWORK_H

#include "private.h"

void omh_components_prepare(void);
/* Under the life-cycle lock. choose parses OMH_MEMORY, and is all that can fail. */
int omh_components_choose(const char *list);
void omh_components_open(void);
void omh_components_close(void);
void omh_components_forked(void);
/* After the subscribers or the trace have changed. */
void omh_update_audience(void);

/* Whether releases of these pages will be seen. The region must be pending already. */
bool omh_components_admit(uintptr_t start, size_t length);
bool omh_components_must_settle(void);
/* Before a hit on these whole pages. An empty range will do to collect the releases that have
 * returned. Other threads' releases elsewhere neither delay it nor cost hits. */
void omh_components_settle_range(uintptr_t start, size_t length);
/* For all of memory: while other threads keep releasing, this waits and then empties the caches. */
void omh_components_settle(void);

#endif
