/* Settings of the traced job that turn a runtime's cache off or limit it, and what they cost. */
#ifndef OMH_CUTS_H
#define OMH_CUTS_H

#include "story.h"

#define CUT_RUNTIMES 3

/* Over the processes of a run. Starts as zeros. */
struct cuts {
	double seconds[CUT_RUNTIMES]; /* spent registering, if that runtime carries the messages */
	bool bind[CUT_RUNTIMES];
};

void cuts_add(struct cuts *cuts, const struct recording *recording, const struct story *story,
	      struct prices prices);
/* The dearest, as an object with "runtime", "settings" and the mean "seconds"; or JSON's null. */
json_t *cuts_json(const struct cuts *cuts, unsigned processes);

#endif
