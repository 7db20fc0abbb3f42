/* Tells apart the runs whose traces lie together, and keeps an analysis of each. */
#ifndef OMH_RUNS_H
#define OMH_RUNS_H

#include "analysis.h"

/* A run to report on is one of these, or its number, counted from 1 for the oldest. */
enum {
	RUN_ALL = -1, /* as if they were one */
	RUN_LATEST = 0,
};

struct runs {
	/* Set by the caller; the rest starts as zeros. */
	struct analysis_options options;
	long wanted;

	struct run *list; /* oldest first */
};

void runs_add(struct runs *runs, const struct recording *recording);
/* The report on the wanted run, or NULL if there is none such. Call it once; it frees the runs. */
json_t *runs_finish(struct runs *runs);

#endif
