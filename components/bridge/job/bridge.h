/*
 * What the bridges share. None links to its runtime: each finds the copy that the process has
 * loaded, so it never brings in a second one, and one build serves several versions.
 */
#ifndef OMH_BRIDGE_H
#define OMH_BRIDGE_H

#include <limits.h>
#include <stdbool.h>

#include "export.h"
#include "opal_memhooks.h"
#include "outcome.h"

/* The path of the first loaded library called stem.* or stem-*, or false. */
bool omh_bridge_locate(const char *stem, char path[PATH_MAX]);
/* That library's own definition of name, or NULL and omh_last_error(). It then stays loaded. */
void *omh_bridge_symbol(const char *stem, const char *name);

/* Reads a switch, and leaves on alone if that is unset or empty. NULL, or what is wrong. */
const char *omh_bridge_switch(const char *variable, bool *on);

/* -ENOTSUP, with the remedy, unless omh_support() has all that is needed. */
int omh_bridge_need(unsigned needed);
/* omh_init and that check, after whose failure it is undone. */
int omh_bridge_init(unsigned needed);
/* For entry points with no caller to tell: a new outcome, unprotected for omh_last_error(). */
void omh_bridge_give_up(const char *bridge, const char *runtime, const char *consequence);

/* Passes page releases to a runtime that can take them in hook context. */
struct omh_feed {
	const char *bridge, *runtime; /* for the outcome, which the first start opens */
	struct omh_outcome *outcome;
	void (*release)(void *addr, size_t length);
	bool skip_background; /* events that a thread of ours delivers, some time afterwards */
	_Atomic uint64_t events;
};
int omh_feed_start(struct omh_feed *feed);
int omh_feed_stop(struct omh_feed *feed);

/* Prints the count, and starts it afresh, if OPAL_MEMHOOKS_REPORT asks for that. */
void omh_bridge_report(const char *bridge, _Atomic uint64_t *events);
/* The same for a cache of ours, whose events are its invalidations, with its hits and misses. */
void omh_bridge_report_cache(const char *bridge, const struct omh_cache *cache);

#endif
