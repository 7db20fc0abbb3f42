/* Hit rate and time against the size of the cache, for a process or the sum of several. */
#ifndef OMH_CURVE_H
#define OMH_CURVE_H

#include "story.h"

/* Sizes of cache: none, then each power of two from 4 KiB to 64 TiB. */
#define SIZES 36

struct curve {
	uint64_t requests, peak_bytes;
	uint64_t hits[SIZES];
	double seconds[SIZES]; /* spent registering */

	/* With no limit on bytes. */
	uint64_t registrations;
	double lost_seconds;

	double traced_seconds;
	unsigned processes;
};

struct curve curve_replay(const struct recording *recording, const struct story *story,
			  struct prices prices);
void curve_add(struct curve *sum, const struct curve *curve);
/* The figures that a job and a process have in common. Times are means over the processes. */
json_t *curve_json(const struct curve *curve);

#endif
