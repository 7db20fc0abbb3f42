/* Events, from components to the trackers, the trace and the subscribers. */
#ifndef OMH_DISPATCHER_H
#define OMH_DISPATCHER_H

#include "region.h"

/* Hook context. */
bool omh_in_callback(void);
void omh_trace_invalidation(const struct omh_region *region, unsigned flags);

/* The rest need the life-cycle lock. */
void omh_probe_select(const struct omh_memory_component *component);
/* After the trace opens or closes. */
void omh_update_audience(void);
void omh_unsubscribe_all(void);
void omh_dispatcher_forked(void);

#endif
