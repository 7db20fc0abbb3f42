/* What a job's account comes to, and the closing line that says so. Async-signal-safe. */
#ifndef OMH_JOB_VERDICT_H
#define OMH_JOB_VERDICT_H

#include <stddef.h>

#include "account.h"

enum verdict_kind {
	VERDICT_PROTECTED,   /* every cache that could go stale was ours or guarded */
	VERDICT_UNCACHED,    /* memory was registered, but no cache could go stale */
	VERDICT_IDLE,	     /* no memory was registered */
	VERDICT_UNPROTECTED, /* in any one process */
	VERDICT_UNFINISHED,  /* a rank was not seen to end, and nothing else was amiss */
	VERDICTS
};

/* As a record has them. */
extern const char *const verdict_names[VERDICTS];
extern const char *const verdict_runtimes[OMH_RUNTIMES];

struct verdict {
	enum verdict_kind kind;
	const char *cause; /* of the last two kinds, and else empty */
	unsigned ranks, unprotected_ranks;
	unsigned heard; /* those of the ranks that the verdict speaks for */
	uint64_t hits, misses;
	struct advice advice;
};
void verdict_reach(struct verdict *verdict, const struct job_account *account, bool has_ended);

/* From the record of one process alone. */
enum verdict_kind verdict_of_process(const struct omh_report *report);
/* What a process can be sure to have prevented. */
uint64_t verdict_prevented(const struct omh_report *report);

/* One line of text that is being put together. What does not fit is left out. */
struct line {
	char text[2048];
};
__attribute__((format(printf, 2, 3))) void line_add(struct line *line, const char *format, ...);

/* "omh protect [node, 2 ranks]: ". Both are NULL for a message that speaks for no ranks. */
void verdict_label(struct line *line, const struct job_account *account,
		   const struct verdict *verdict);
void verdict_describe(struct line *line, const struct job_account *account,
		      const struct verdict *verdict);

#endif
