/*
 * Passes releases to a runtime's own hooks. That is all that can be done for its cache without the
 * preload, whose doors the guards need. The cache keeps its own races, so this is not protection.
 */
#ifndef OMH_BRIDGE_FEED_H
#define OMH_BRIDGE_FEED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct omh_feed {
	void (*release)(void *addr, size_t length); /* hook context */
	bool skip_background; /* events that a thread of ours delivers, some time afterwards */
	_Atomic uint64_t events;
};

int omh_feed_start(struct omh_feed *feed);
int omh_feed_stop(struct omh_feed *feed);
/* omh_bridge_print of its count, which then starts afresh. */
void omh_feed_print(struct omh_feed *feed, const char *bridge);

#endif
