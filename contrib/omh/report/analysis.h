/* Prices the replay of each trace, and gathers the findings in one document. */
#ifndef OMH_ANALYSIS_H
#define OMH_ANALYSIS_H

#include <jansson.h>

#include "replay.h"

struct curve {
	uint64_t requests, peak_bytes;
	uint64_t hits[SIZES];
	double seconds[SIZES]; /* spent registering */
};

struct analysis {
	/* Set by the caller; the rest starts as zeros. */
	uint64_t min_size;
	double base_us, byte_ns;
	bool with_charts;
	void (*progress)(const struct reader *reader); /* optional */

	/* Over the processes that made a request. */
	struct curve curve;
	unsigned active;
	double seconds;
	bool blind;

	uint64_t small;
	json_t *processes, *notices, *charted;
};

void analysis_begin(struct analysis *analysis);
/* 0, or -1 with the reader's error set. */
int analysis_add(struct analysis *analysis, struct reader *reader);
/* The report that docs/tool.md describes. Call it once, also after a failure. */
json_t *analysis_finish(struct analysis *analysis);

#endif
