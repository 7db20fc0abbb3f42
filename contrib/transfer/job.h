/* The two ranks of omh-transfer, and how the job ends when something goes wrong. */
#ifndef TRANSFER_JOB_H
#define TRANSFER_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern int rank, peer;

/* From now on the job fails if job_advance is not called for that many seconds. */
void job_watch(uint64_t seconds);
void job_advance(void);

/* Prints the cause and ends both ranks. */
__attribute__((format(printf, 1, 2))) _Noreturn void job_fail(const char *format, ...);
/* Fails with omh_last_error() on an error. */
void job_require(int error);
/* Fails with errno, "cannot <action>", unless ok. */
void job_require_system(bool ok, const char *action);

/* Both ranks call it: each gets the other's bytes. */
void job_swap(const void *mine, void *theirs, size_t size);

#endif
