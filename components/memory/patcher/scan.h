/* Finds out whether an object makes memory system calls of its own. Under the loader's lock. */
#ifndef OMH_SCAN_H
#define OMH_SCAN_H

#include "patches.h"

struct omh_scan {
	struct omh_site sites[OMH_BATCH]; /* all can be patched; in order */
	size_t count;
	const uint8_t *doubt; /* the call that a fault is about, or NULL */
};

/* Whether its tables can be read. A file may be shorter than its segments say. */
bool omh_scan_can_read(const struct omh_object *object);
/* After that. NULL if the sites are all that it has, or else what is wrong. It writes no code. */
const char *omh_scan(const struct omh_object *object, struct omh_scan *scan);

#endif
