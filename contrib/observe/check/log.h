/*
 * Between omh check and the library that it preloads. Each process that uses MPI or verbs keeps one
 * struct check_log in a file that it maps shared, so the findings survive a crash.
 */
#ifndef OMH_CHECK_LOG_H
#define OMH_CHECK_LOG_H

#include <limits.h>
#include <stdint.h>

#define CHECK_LIBRARY "libopal_memhooks_check.so"
#define CHECK_FOLDER_VARIABLE "OPAL_MEMHOOKS_CHECK" /* where the files go */

#define CHECK_FINDINGS 256
#define CHECK_MODULES 64
#define CHECK_FRAMES 12
#define CHECK_NAME 48

enum check_kind {
	CHECK_IN_USE,	       /* released while a request or a window used it */
	CHECK_MISSED,	       /* used, released by a route that stock hooks miss, and used again */
	CHECK_STALE_KEY,       /* posted with a key whose pages had gone */
	CHECK_MAYBE_STALE_KEY, /* ... some of whose pages had gone, we do not know which */
	CHECK_KINDS
};

/* Who can know of a release. */
enum check_reach {
	CHECK_HOOKED, /* the hooks of Open MPI, UCX and libfabric */
	CHECK_LIBC,   /* ours */
	CHECK_KERNEL, /* only strict mode, which also leaves files uncached */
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
		char call[CHECK_NAME], route[CHECK_NAME];
		struct check_stack use, release;
	} cause;
	uint64_t count;
	uint64_t address, bytes; /* of the first */
};

struct check_log {
	int32_t pid, rank, ranks; /* the last two are -1 and 0 until MPI has said */
	uint32_t protection;	  /* the enum check_reach that the runtime's cache is told of */
	uint64_t buffers, registrations, posts;
	uint64_t unwatched; /* ranges on which the kernel would report no release */
	uint32_t sees_free, finding_count, module_count;
	char no_kernel[256];  /* why there is no userfaultfd */
	char incomplete[256]; /* why something that should have been checked was not */
	struct check_finding findings[CHECK_FINDINGS];
	char modules[CHECK_MODULES][PATH_MAX];
};

#endif
