/*
 * Between omh check and the library that it preloads. Each process that uses MPI or verbs keeps one
 * struct check_log in a file that it maps shared, so the findings survive a crash.
 */
#ifndef OMH_CHECK_LOG_H
#define OMH_CHECK_LOG_H

#include <limits.h>
#include <stdint.h>

#include "contrib/observe/mpi/call.h"

#define CHECK_FOLDER_VARIABLE "OPAL_MEMHOOKS_CHECK" /* where the files go */

#define CHECK_FINDINGS 256
#define CHECK_MODULES 64
#define CHECK_FRAMES 12
#define CHECK_NAME 48
#define CHECK_REASONS 12
#define CHECK_REASON 256

enum check_kind {
	CHECK_IN_USE,	       /* released while MPI was allowed to use it */
	CHECK_MAYBE_IN_USE,    /* ... unless a call that we did not see had ended that */
	CHECK_MISSED,	       /* used, released by a route that stock hooks miss, and used again */
	CHECK_STALE_KEY,       /* posted with a key whose pages had gone */
	CHECK_MAYBE_STALE_KEY, /* ... some of whose pages had gone, we do not know which */
	CHECK_KINDS
};

/* Who can know of a release. */
enum check_reach {
	CHECK_HOOKED, /* the hooks of Open MPI, UCX and libfabric */
	CHECK_LIBC,   /* ours */
	CHECK_KERNEL, /* only the kernel */
};

/* What the program did that the checker cannot follow. */
enum check_gap {
	CHECK_GAP_FREED_REQUEST,
	CHECK_GAP_ERROR,
	CHECK_GAP_SESSION,
	CHECK_GAP_DATATYPE,
	CHECK_GAP_FORGOTTEN,
	CHECK_GAP_UNWATCHED,
	CHECK_GAP_DELETE,
	CHECK_GAPS
};

/* Return addresses in the program's own code, innermost first. */
struct check_stack {
	struct check_frame {
		uint64_t module; /* from 1; 0 ends the stack */
		uint64_t offset;
	} frames[CHECK_FRAMES];
};

struct check_finding {
	struct check_cause { /* compared as bytes */
		uint32_t kind, reach;
		uint64_t until; /* enum mpi_until */
		char call[CHECK_NAME], route[CHECK_NAME];
		struct check_stack use, release;
	} cause;
	uint64_t count;
	uint64_t address, bytes; /* of the first */
};

struct check_log {
	int32_t pid, rank, ranks;      /* the last two are -1 and 0 until MPI has said */
	uint32_t protection;	       /* enum protection */
	uint32_t unfinished;	       /* MPI_Init and sessions that have not been finalised */
	uint32_t is_spawned, children; /* children: those that it spawned, as the root */
	uint32_t missed_calls; /* some of the program's MPI calls may have passed no wrapper */
	uint32_t gaps;	       /* a bit for each enum check_gap */
	uint64_t buffers, registrations, posts;
	uint32_t finding_count, module_count, reason_count;
	char no_kernel[CHECK_REASON]; /* why there is no userfaultfd */
	/* Why something that should have been checked was not. */
	char reasons[CHECK_REASONS][CHECK_REASON];
	struct check_finding findings[CHECK_FINDINGS];
	char modules[CHECK_MODULES][PATH_MAX];
};

#endif
