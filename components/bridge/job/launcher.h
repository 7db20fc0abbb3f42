/* What mpirun, mpiexec and srun tell a rank about its neighbours, before MPI has started. */
#ifndef OMH_PROTECT_LAUNCHER_H
#define OMH_PROTECT_LAUNCHER_H

#include <stdint.h>

struct launcher {
	uint64_t job;	/* the same for a job's ranks on this node; with no launcher, the pid */
	unsigned ranks; /* on this node; 0 with no launcher */
};
struct launcher launcher_find(void);

/* Adds a text to a hash. Async-signal-safe. */
uint64_t launcher_hash(uint64_t hash, const char *text);

#endif
