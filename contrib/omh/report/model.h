/*
 * A model of a registration cache, in pages. A request inside one region is a hit. Any other
 * registers its union with the regions that it overlaps, and the least recently used make room.
 * As in the library, misses earn the credit that merges spend, and a miss with too little is served
 * uncached: otherwise a sliding window would cost quadratic time.
 */
#ifndef OMH_MODEL_H
#define OMH_MODEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define MODEL_MAX_REGIONS 131072 /* the library's default */

struct pages {
	uint64_t first, last;
};

static inline uint64_t pages_count(struct pages pages)
{
	return pages.last - pages.first + 1;
}

struct region {
	struct pages pages; /* first, since the tree compares these */
	uint64_t born_ns, hits, credit;
	TAILQ_ENTRY(region) by_age;
};

enum ending {
	ENDING_RELEASED,
	ENDING_PRECAUTION,
	ENDING_MERGED,
	ENDING_EVICTED,
	ENDING_KEPT, /* still there when the trace ends */
	ENDINGS,
};

struct tally {
	uint64_t hits, registrations;
	double pages; /* registered, in all */
};

struct model {
	uint64_t limit, pinned, regions;
	struct tally tally;
	/* Optional. by is the release or the request that ended the region. */
	void (*ended)(void *context, const struct region *region, enum ending why, struct pages by);
	void *context;

	void *tree;
	TAILQ_HEAD(, region) by_age;
};

enum outcome {
	OUTCOME_HIT,
	OUTCOME_NEW,
	OUTCOME_GREW, /* a miss that overlapped a region */
};

/* Empty, or with the regions and tally of like. */
void model_init(struct model *model, uint64_t limit, const struct model *like);
enum outcome model_request(struct model *model, struct pages pages, uint64_t ns);
/* Ends every region that overlaps the pages. Ending them all frees the model's memory. */
void model_release(struct model *model, struct pages pages, enum ending why);

#endif
