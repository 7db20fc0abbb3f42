/* Gathers the findings of one run's processes in one document. */
#ifndef OMH_ANALYSIS_H
#define OMH_ANALYSIS_H

#include "answer.h"
#include "curve.h"
#include "cuts.h"
#include "remedies.h"

struct analysis_options {
	uint64_t min_size;
	struct prices prices;
	bool with_charts;
};

struct analysis {
	struct analysis_options options;

	/* Over the processes that made a request. */
	struct curve curve;
	struct cuts cuts;

	struct remedies remedies;
	struct sight sight;
	bool has_rank, saw_mpi;
	json_t *processes, *notices, *places, *charted;
};

/* The analysis must be zeros. */
void analysis_begin(struct analysis *analysis, struct analysis_options options);
void analysis_add(struct analysis *analysis, const struct recording *recording);
/* The report that omh-report(1) describes. Call it once; it ends the analysis. */
json_t *analysis_finish(struct analysis *analysis);

#endif
