/* What happens to one process in a cache with no limit on bytes: the best that any cache does. */
#ifndef OMH_STORY_H
#define OMH_STORY_H

#include "sketch.h"

/* Registrations that one site caused, and that ended in one way at one site. */
struct group {
	uint16_t born_site, ended_site;
	enum ending why;
	struct tally tally;
	uint64_t largest; /* request, in bytes */
	bool grows;	  /* a request was longer than all before it */
	struct group *next;
};

struct story {
	struct witness witness; /* first, so that it leads back here */
	uint64_t page_size;
	struct tally tally;
	uint64_t peak_bytes, peak_regions, endings[ENDINGS];
	uint64_t recorded_bytes, recorded_peak; /* pinned by the program's own caches */
	bool grew, blind;			/* in this event; from this event on */

	struct group *groups;
	void *group_tree;
	struct timeline timeline;
	struct picture picture;
	struct repeats repeats;
};

struct story *story_replay(const struct recording *recording);
void story_free(struct story *story);

#endif
