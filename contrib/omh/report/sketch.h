/* Summaries of a stream of any length, each in fixed memory. All start as zeros. */
#ifndef OMH_SKETCH_H
#define OMH_SKETCH_H

#include <jansson.h>

#include "replay.h"

/* Time in bins, whose width doubles whenever the trace outgrows them. */
#define TIMELINE_BINS 1024
struct timeline {
	unsigned shift; /* a bin is 2^shift ns */
	size_t current;
	uint64_t pinned, recorded; /* bytes now: in the model, and in the program's own caches */
	struct bin {
		uint64_t hits, misses, pinned, recorded; /* the last two at their highest */
	} bins[TIMELINE_BINS];
};
/* The bin of this moment, which must not be before the last one. */
struct bin *timeline_at(struct timeline *timeline, uint64_t ns);
void timeline_set(struct timeline *timeline, uint64_t ns, uint64_t pinned, uint64_t recorded);
json_t *timeline_json(const struct timeline *timeline);

/* A sample of the regions, in which the large and long-lived are likelier. */
#define PICTURE_REGIONS 2000
struct picture {
	uint64_t seen;
	size_t count;
	double threshold;
	struct shape {
		double priority;
		struct region region;
	} shapes[2 * PICTURE_REGIONS];
};
void picture_add(struct picture *picture, const struct region *region);
json_t *picture_json(struct picture *picture);

/* Registrations by the buffer's address. In a crowd the rarest is forgotten. */
#define REPEAT_SETS 4096
#define REPEAT_WAYS 4
struct repeats {
	bool forgot; /* so the counts are lower bounds */
	struct repeat {
		uint64_t start, length, registrations, grew;
	} entries[REPEAT_SETS * REPEAT_WAYS];
};
void repeats_add(struct repeats *repeats, uint64_t start, uint64_t length, bool grew);
/* The top ten. Nothing can be added afterwards. */
json_t *repeats_json(struct repeats *repeats);

#endif
