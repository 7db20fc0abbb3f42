/* What the ranks of one job on one node add up to: the source of the closing line and the record.
 */
#ifndef OMH_JOB_ACCOUNT_H
#define OMH_JOB_ACCOUNT_H

#include <stdbool.h>
#include <stdint.h>

#include "advice.h"
#include "report.h"

/* Why a process is a rank. It may have several reasons, and the highest names the job's program. */
enum job_role {
	JOB_STARTED = 1 << 0,	/* by omh protect */
	JOB_REGISTERS = 1 << 1, /* a bridge has reported */
	JOB_MPI = 1 << 2,
};

struct job_account {
	uint64_t id;	   /* random, so that no other user can foresee the record's name */
	int64_t began;	   /* in seconds since 1970 */
	char folder[1024]; /* for the record: absolute, or empty for none */
	char program[128], user[64];
	uint32_t program_role;

	/* From the launcher. */
	char launcher[16], job[64], step[16];
	uint32_t expected_ranks; /* on this node, or 0 */
	bool expected_is_exact;
	bool has_pmi;	    /* so if one rank starts MPI, all do */
	bool has_rank_zero; /* or a process that has no number */
	int32_t lone_rank;  /* the number of a rank that cannot meet the others, or -1 */

	uint32_t started, ended; /* ranks that omh protect started, and those seen to end */
	uint32_t mpi_ranks, killed_mpi_ranks;
	uint32_t unprotected_ranks;
	bool is_stopped;  /* by --require */
	bool holds_a_job; /* another was launched from within, as by omh protect -- mpirun */
	uint64_t said[8]; /* hashes of what has been printed */

	struct omh_report sum;
	struct advice_usage usage;
};

#endif
