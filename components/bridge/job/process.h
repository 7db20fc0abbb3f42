/* Tells whether a rank still runs, although pids are reused and containers have their own. */
#ifndef OMH_JOB_PROCESS_H
#define OMH_JOB_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* It stays the same across an exec. Without /proc, all but the pid is 0. */
struct job_process {
	int64_t pid;
	uint64_t began, pid_namespace;
};

/* Both are async-signal-safe. One that the caller cannot see is taken to run. */
struct job_process job_process_self(void);
bool job_process_runs(const struct job_process *process, const struct job_process *self);

#endif
