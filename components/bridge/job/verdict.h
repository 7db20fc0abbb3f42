/* The closing line: what the outcomes of a job's processes add up to. Async-signal-safe. */
#ifndef OMH_PROTECT_VERDICT_H
#define OMH_PROTECT_VERDICT_H

struct verdict {
	enum {
		VERDICT_IDLE,
		VERDICT_PROTECTED,
		VERDICT_UNPROTECTED
	} kind;
	char text[640];
};
/* From the outcomes in an open folder. */
void verdict_reach(struct verdict *verdict, int folder);

#endif
