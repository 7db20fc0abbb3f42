/* By which route pages are going, and whether a stock runtime would hear of it. */
#ifndef OMH_CHECK_ROUTE_H
#define OMH_CHECK_ROUTE_H

#include "state.h"

/* Once there is a subscriber, and before the runtime hooks anything. */
void route_start(void);
/* In a release callback: fills in the stack, the reach and, for pages, the route. flags are
 * OMH_EVENT_*. */
void route_describe(struct release *release, unsigned flags);
/* Whether this code is libc's, ours or a communication library's, and so not the program's. */
bool route_is_plumbing(const void *address);

#endif
