/*
 * The record that each node writes of a job, if OMH_RECORD names a folder. omh-record(5) has the
 * format, which is stored: add members freely, but raise the version to change or drop one.
 *
 * No call waits for the file system for more than a second. All are async-signal-safe.
 */
#ifndef OMH_JOB_RECORD_H
#define OMH_JOB_RECORD_H

#include "verdict.h"

#define RECORD_FORMAT "opal_memhooks job record"
#define RECORD_VERSION 1

/* Writes the record of a job that has not ended. The end will tell of any failure. */
void record_begin(const struct job_account *account);
/* Replaces that, or with no verdict removes it. 0 or an errno. */
int record_end(const struct job_account *account, const struct verdict *verdict);

#endif
