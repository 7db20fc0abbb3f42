/* One process's events, played through an unlimited cache and one of each size. */
#ifndef OMH_REPLAY_H
#define OMH_REPLAY_H

#include "reader.h"
#include "sketch.h"

/* Sizes of cache: none, then each power of two from 4 KiB to 64 TiB. */
#define SIZES 36

static inline uint64_t size_at(int index)
{
	return index > 0 ? UINT64_C(2048) << index : 0;
}

struct replay {
	uint64_t min_size, page_size, ns;
	uint64_t events, kinds[OMH_TRACE_BUFFER + 1];
	uint64_t small; /* buffers under min_size */
	bool blind;	/* releases were not seen, for some or all of the time */

	/* A sized cache is the unlimited one until that outgrows it, and is only then split off. */
	struct model unlimited, sized[SIZES];
	int split;
	uint64_t peak_bytes, peak_regions, endings[ENDINGS];
	uint64_t recorded_bytes, recorded_peak; /* pinned by the program's own caches */

	struct timeline timeline;
	struct picture picture;
	struct repeats repeats;
};

/* Release with free(), after replay_end. */
struct replay *replay_begin(uint64_t min_size, uint64_t page_size);
void replay_event(struct replay *replay, const struct reader_event *event);
/* Afterwards every sized cache has its tally. */
void replay_end(struct replay *replay, uint64_t ns);

#endif
