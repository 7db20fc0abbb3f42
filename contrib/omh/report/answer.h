/* The sentences that open a report: what share of the job's time is at stake, and where. */
#ifndef OMH_ANSWER_H
#define OMH_ANSWER_H

#include <jansson.h>
#include <stdbool.h>

#define ANSWER_NEGLIGIBLE 0.01 /* of the traced time */

/* What the traces of a run showed, beside the report's figures. */
struct sight {
	bool has_small, has_packed; /* buffers that MPI copies */
	bool is_blind;		    /* a process that made requests did not see releases */
	bool has_unseen;	    /* MPI calls went unseen */
	bool has_cut;
};

/* Adds "answer", "sizing", "share" and "verdict" to a report that has the rest. */
void answer_add(json_t *report, const struct sight *sight, unsigned processes);

#endif
