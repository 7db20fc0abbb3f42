/* What would win time back without a change to the code. Only what a test shows to work is here. */
#ifndef OMH_REMEDIES_H
#define OMH_REMEDIES_H

#include "story.h"

/* Over the processes of a run. Starts as zeros. */
struct remedies {
	void *hosts; /* a tree */
	struct host *first_host;
	uint64_t registrations_before, registrations;
	unsigned processes;
	double cpu_us, churn_us;
};

void remedies_add(struct remedies *remedies, const struct recording *recording,
		  const struct story *story);
/* The report's list. Call it once; it frees the rest. */
json_t *remedies_finish(struct remedies *remedies);

#endif
