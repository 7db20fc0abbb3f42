/* Plays a recording through one of the library's own caches, so the policy is the real one. */
#ifndef OMH_REPLAY_H
#define OMH_REPLAY_H

#include "recording.h"

/* How the world is to differ from the trace. All zeros is a cache with no limit on bytes. */
struct scenario {
	bool has_no_cache;
	uint64_t max_bytes, max_regions;
	bool malloc_keeps; /* malloc gives no pages back */
};

struct tally {
	uint64_t hits, registrations;
	double bytes;
};

/* What a registration is taken to cost. */
struct prices {
	double base_us, byte_ns;
};

struct pages {
	uint64_t first, last;
};

static inline uint64_t pages_count(struct pages pages)
{
	return pages.last - pages.first + 1;
}

enum ending {
	ENDING_RELEASED,
	ENDING_PRECAUTION,
	ENDING_MERGED,
	ENDING_EVICTED,
	ENDING_KEPT,	 /* still there when the trace ends */
	ENDING_UNCACHED, /* it served one request, and the cache did not keep it */
	ENDINGS,
};

struct region {
	struct pages pages, by; /* by is the release or the request that ended it */
	uint64_t born_ns, ended_ns, hits;
	uint64_t asked_bytes;
	uint16_t born_site, ended_site;
	enum ending why;
};

/* Told what the cache does. It is optional. */
struct witness {
	void (*ended)(struct witness *witness, const struct region *region);
	/* After each event. missed is for a request that was registered. */
	void (*stepped)(struct witness *witness, const struct reader_event *event, bool missed);
	uint64_t pinned_bytes, regions; /* now; the replay keeps these up to date */
};

/* Starts the library, whatever the user's settings. 0, or an exit status after a message. */
int replay_prepare(void);
struct tally replay(const struct recording *recording, struct scenario scenario,
		    struct witness *witness);
double replay_seconds(struct tally tally, struct prices prices);

#endif
