/* Settings that a user can paste, each judged by a replay without it and a replay with it. */
#ifndef OMH_REMEDIES_H
#define OMH_REMEDIES_H

#include "story.h"

#define REMEDIES 9

/* Over the processes of a run. Starts as zeros. */
struct remedies {
	struct tally before[REMEDIES], after[REMEDIES];
	uint64_t peak_regions, peak_bytes;
};

void remedies_add(struct remedies *remedies, const struct recording *recording,
		  const struct story *story);
/* Those that gain something, best first. Times are means over this many processes. */
json_t *remedies_json(const struct remedies *remedies, struct prices prices, unsigned processes);

#endif
