/* How a rank ends: the last one on a node prints the closing line and writes the record. All of
 * this is async-signal-safe. */
#ifndef OMH_JOB_CLOSING_H
#define OMH_JOB_CLOSING_H

#include <stdbool.h>

#include "advice.h"

struct closing {
	int fd; /* for messages */
	bool is_quiet;
	bool never_ran; /* under omh protect: if no rank did, there is no line and no record */
	struct advice_usage usage;
};

/* Leaves the job. True if this process speaks for one that was not protected. */
bool closing_leave(const struct closing *closing);
/* Leaves a job that --require stops, for this cause. */
void closing_stop(const struct closing *closing, const char *cause);
/* Only says so, for a process that has no place in the job to leave. */
void closing_say_stop(const struct closing *closing, const char *cause);

/* Prints a line, unless another rank of the job has. */
void closing_say_once(const struct closing *closing, const char *text);

#endif
