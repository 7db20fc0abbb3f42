/* The time of registering, by the line that sends a buffer and the line that frees it. */
#ifndef OMH_PLACES_H
#define OMH_PLACES_H

#include "story.h"

/* Adds a process to places, an object that starts empty. Gives NULL, or the path of a program or
 * library that is missing or has changed, so that its lines are unknown. */
const char *places_add(json_t *places, const struct recording *recording, const struct story *story,
		       struct prices prices);
/* The list of omh-report(1), dearest first. Times are means over this many processes.
 * Only a place that costs worth_seconds, and is registered more than once, keeps its cure. */
json_t *places_json(json_t *places, unsigned processes, double worth_seconds);

#endif
