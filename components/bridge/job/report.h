/*
 * The one record of what happened in a process. The bridges report into it what they observe, and
 * the closing line and the job's record are made from those of a node's ranks.
 *
 * The first report makes the process a rank. It is not for hook context; all later ones are, but
 * for omh_report_counts and omh_report_our_cache. Without the preload there is no closing line,
 * and a cache that is not protected is named at once.
 */
#ifndef OMH_JOB_REPORT_H
#define OMH_JOB_REPORT_H

#include <stdatomic.h>
#include <stdint.h>

#include "opal_memhooks.h"

enum omh_runtime {
	OMH_RUNTIME_OPEN_MPI,
	OMH_RUNTIME_UCX,
	OMH_RUNTIME_LIBFABRIC,
	OMH_RUNTIME_VERBS, /* any other caller of verbs, such as the program itself */
	OMH_RUNTIMES
};

/* What has been seen of a runtime. It may have several caches, so these add up and never clear. */
enum omh_seen {
	OMH_SEEN_OUR_CACHE = 1 << 0,	 /* our cache took the place of its own */
	OMH_SEEN_GUARDED = 1 << 1,	 /* it keeps its cache, and we check each hit */
	OMH_SEEN_BENEATH_VERBS = 1 << 2, /* the cache beneath verbs served it */
	OMH_SEEN_UNCACHED = 1 << 3,	 /* it registered memory with no cache, so none is stale */
	OMH_SEEN_NEVER_STALE = 1 << 4,	 /* it has a cache that needs no guard: xpmem's, kdreg2 */
	OMH_SEEN_UNPROTECTED = 1 << 5,	 /* set by omh_report_unprotected alone */
};

struct omh_counts {
	uint64_t hits, misses;
	/* Misses that happened only because we could not prove that a registration was fresh. */
	uint64_t unproved;
	/* Uses of a stale registration that the stock runtime would certainly have made. */
	uint64_t prevented;
	int64_t pinned_bytes; /* what its caches hold has grown or shrunk by this much */
};

#define OMH_CAUSE_SIZE 400

struct omh_report {
	struct omh_runtime_report {
		_Atomic uint32_t seen;
		_Atomic uint64_t hits, misses, unproved, prevented;
	} runtimes[OMH_RUNTIMES];
	_Atomic int64_t pinned_bytes, peak_pinned_bytes;
	_Atomic uint32_t has_cause;
	char cause[OMH_CAUSE_SIZE]; /* the first reason why the process is not protected */
	/* As of the last counts. The rank orders levels: a higher one costs more. */
	uint32_t level_rank;
	char level[24], level_cause[200];
	char unproved_cause[200];
};

/* The record of this process, which is never NULL. */
struct omh_report *omh_report(void);

/* Cheap enough for every registration. */
void omh_report_seen(enum omh_runtime runtime, enum omh_seen seen);

/*
 * The runtime has a cache that can go stale, and we neither replace nor guard it. Call this as soon
 * as that is known: under --require it does not return. The line reads "NOT protected: what: why",
 * and why ends with what to do, in brackets.
 */
void omh_report_unprotected(enum omh_runtime runtime, const char *what, const char *why);

/* ---- In the bridge library alone, between omh_init and omh_finalize. ---- */

/*
 * Adds to the runtime's counts, and notes the library's level. Too slow for a hit: call it after a
 * miss, when a cache is destroyed, and from a destructor. unproved_cause is NULL, or says why
 * more->unproved is not 0, as in "the memory is a mapped file".
 */
void omh_report_counts(enum omh_runtime runtime, const struct omh_counts *more,
		       const char *unproved_cause);

/* The same for a cache of ours. reported starts as zeros, and the caller serialises its use. */
void omh_report_our_cache(enum omh_runtime runtime, const struct omh_cache *cache,
			  struct omh_counts *reported);

/* ---- Supplied by the preload, where there is one. ---- */

/* Makes this process a rank, if it is none, and gives its record. */
__attribute__((weak)) struct omh_report *omh_rank_report(void);
/* Told of each cache that is not protected. Under --require it does not return. */
__attribute__((weak)) void omh_rank_unprotected(const char *cause);

#endif
