/*
 * Decides which processes are ranks, and ends each. A process is one if omh protect started it, or
 * once it starts MPI or a bridge reports. Every process of a login may load the preload, and in
 * all the others it prints nothing, waits for nobody and opens no file.
 */
#ifndef OMH_PRELOAD_RANK_H
#define OMH_PRELOAD_RANK_H

#include <stdbool.h>

#include "components/bridge/job/account.h"

/* What the preload exports with no version, in the place of libc's or for the bridge library. */
#define RANK_EXPORT __attribute__((visibility("default")))

/* Makes this process a rank, or gives it one more role. Not from a hook. */
void rank_become(enum job_role role);
/* Whether omh protect started this process, and it has not left its job. */
bool rank_was_started(void);

/* Ends --keep-memory in this process, and says why. Not from a hook. */
void rank_forbid_keeping(const char *why);

/* The status to exit with, in the place of the program's own. Async-signal-safe. */
int rank_leave(int status);

#endif
