/*
 * What mpirun, mpiexec, srun, PALS and Flux tell a process about its job, before MPI has started.
 * Children inherit all of it, so it never shows that a process is a rank.
 *
 * The preload and omh compile this in too, so it needs nothing but glibc 2.17. It does not
 * allocate.
 */
#ifndef OMH_LAUNCHER_H
#define OMH_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/* The texts point into the environment. One that no launcher gives is empty, never NULL. */
struct omh_launcher {
	const char *name;	     /* "openmpi", "hydra", "mvapich", "pals", "flux" or "slurm" */
	int rank;		     /* or -1, as in a batch script */
	unsigned ranks;		     /* of the whole job, or 0 */
	unsigned node_ranks;	     /* on this node, or 0 */
	bool node_ranks_is_estimate; /* the launcher gives only totals, so an even spread is assumed
				      */
	bool has_pmix;
	bool has_pmi; /* of any version: without it, each task that starts MPI is a job of its own
		       */
	const char *job;    /* the scheduler's name for the allocation */
	const char *step;   /* Slurm's number for one srun within that */
	const char *launch; /* PMIx's, PALS's or Flux's name for one start of the ranks */
	/* The same for the ranks of one launch on this node and for their children, and most likely
	 * different for another launch. 0 if the launcher gives no means to tell launches apart. */
	uint64_t identity;
};
struct omh_launcher omh_launcher_read(void);

/*
 * Hydra gives a launch no name, so its identity above is weak. This gives the pid of the proxy that
 * started this node's ranks, or 0 under other launchers and in a child that has lost the socket.
 */
uint64_t omh_launcher_proxy(void);

/* Adds a text to a hash. */
uint64_t omh_launcher_hash(uint64_t hash, const char *text);

#endif
