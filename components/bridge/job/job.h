/*
 * How the ranks of a job on one node come to speak with one voice, although each has become its
 * program and nothing supervises them. They keep one account, and the last to leave closes it. A
 * rank that cannot meet the others, as when /dev/shm is full, keeps an account of its own.
 *
 * Both omh and the preload use this. All but job_bequeath is async-signal-safe.
 */
#ifndef OMH_JOB_JOB_H
#define OMH_JOB_JOB_H

#include "account.h"

/* The status of a job that --require stops, or that omh could not start. */
#define EXIT_NOT_STARTED 125

/* Left by omh protect: the pid that it started, and the job that that process and its descendants
 * belong to. */
#define JOB_VARIABLE "OPAL_MEMHOOKS_RANK"

/* Whether omh protect started this very process, maybe some execs ago. */
bool job_started_this_process(void);

/*
 * Makes this process a rank, or gives it one more role, and returns its record. program is its
 * name, or NULL if that is not known yet. The caller lets one thread in at a time.
 */
struct omh_report *job_join(enum job_role role, const char *program);

/* Sets JOB_VARIABLE, for the program that this process will become. 0 or an errno. */
int job_bequeath(void);

/* True for one process of the job for each text. */
bool job_is_first_to_say(const char *text);

/* Puts in the record that this rank is not protected, for a job that its time limit may end. */
void job_record_cause(void);

/*
 * Adds this process to the account. The last rank to leave gets the account, and others NULL. With
 * is_cut_short, the launcher will kill the others, so every caller gets the account so far.
 */
const struct job_account *job_leave(const struct advice_usage *usage, bool is_cut_short);

#endif
