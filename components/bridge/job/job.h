/*
 * How the ranks of a job on one node come to speak with one voice, although each has become its
 * program and nothing supervises them. They share a private folder, which also takes their
 * outcomes, and the last to leave reads and removes it. Both omh and its preload use this.
 *
 * All but job_join and job_resume is async-signal-safe, because _exit ends here too.
 */
#ifndef OMH_PROTECT_JOB_H
#define OMH_PROTECT_JOB_H

#include <stdbool.h>

/* The status of a job that --require stops, or that omh could not start. */
#define EXIT_NOT_STARTED 125

/* Switches that omh protect leaves for its preload. */
#define JOB_QUIET_VARIABLE "OPAL_MEMHOOKS_QUIET"
#define JOB_REQUIRE_VARIABLE "OPAL_MEMHOOKS_REQUIRE"

/* Makes this process a rank: of its launcher's job, or else of a job of its own. 0 or an errno. */
int job_join(void);
/* In a new program: joins if a launcher has just started it. Whether this process is a rank. */
bool job_resume(void);

/* True for one process of the job for each text; and for any, where there is no folder. */
bool job_is_first_to_say(const char *text);

struct job_end {
	int folder;
	unsigned ranks;	 /* on this node */
	unsigned heard;	 /* those that had the preload to their end, and so are spoken for */
	bool has_spoken; /* something was said already, here or by a job that was started within */
};
/* The last rank to leave calls speak, which may be NULL, and then removes the folder. */
void job_leave(void (*speak)(const struct job_end *end));

/* Calls visit for each entry of an open folder, but for those that start with a dot. */
void job_each_entry(int folder, void (*visit)(int folder, const char *name, void *arg), void *arg);

#endif
