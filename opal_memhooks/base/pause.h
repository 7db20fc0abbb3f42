/* Places where a test can stop a thread, to force an interleaving. The product has none. */
#ifndef OMH_PAUSE_H
#define OMH_PAUSE_H

enum omh_pause_point {
	OMH_PAUSE_BEFORE_COUNT, /* a slow hit has seen the region live */
	OMH_PAUSE_BEFORE_JOIN,	/* a first hit has counted, and seen its range */
	OMH_PAUSE_IN_TALLY,	/* between a thread's fast reference and its counts */
	OMH_PAUSE_IN_WITHDRAW,	/* between invalidating a region and unindexing it */
	OMH_PAUSE_BEFORE_PUSH,	/* a hook has invalidated a region, and not yet handed it over */
};

#ifdef OMH_PAUSE_POINTS
void omh_pause(enum omh_pause_point point);
#else
#define omh_pause(point) ((void)0)
#endif

#endif
