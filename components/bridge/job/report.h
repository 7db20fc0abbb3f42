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
#include <stdbool.h>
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
	/* Its own monitor, which ours replaced, would have seen more than libc's functions. */
	OMH_SEEN_SHARP_MONITOR = 1 << 6,
};

struct omh_counts {
	uint64_t hits, misses;
	int64_t pinned_bytes; /* what its caches hold has grown or shrunk by this much */
};

#define OMH_CAUSE_SIZE 400

struct omh_report {
	struct omh_runtime_report {
		_Atomic uint32_t seen;
		_Atomic uint64_t hits, misses;
	} runtimes[OMH_RUNTIMES];
	_Atomic int64_t pinned_bytes, peak_pinned_bytes;
	_Atomic uint32_t has_cause;
	char cause[OMH_CAUSE_SIZE]; /* the first reason why the process is not protected */

	/* From the library's totals, as of the last counts. */
	uint32_t level;
	char level_name[16], level_cause[sizeof(((struct omh_totals *)0)->level_cause)];
	uint64_t unproved; /* registrations that were made only because freshness was not proved */
	char unproved_cause[160];
	uint64_t prevented; /* uses of a stale registration; see verdict_prevented */
	uint64_t malloc_released_bytes;
};

/* The record of this process, which is never NULL. */
struct omh_report *omh_report(void);

/* Cheap enough for every registration. */
void omh_report_seen(enum omh_runtime runtime, enum omh_seen seen);

/*
 * The runtime has a cache that can go stale, and we neither replace nor guard it. Call this as soon
 * as that is known: under --require it does not return. The line reads "NOT protected: what: why",
 * and why ends with what to do, in brackets. With OMH_RUNTIMES, it is about the whole process.
 */
void omh_report_unprotected(enum omh_runtime runtime, const char *what, const char *why);

/* ---- In the bridge library alone, between omh_init and omh_finalize. ---- */

/* Adds to the runtime's counts, and notes the library's totals. Too slow for a hit: call it after a
 * miss, when a cache is destroyed, and from a destructor. */
void omh_report_counts(enum omh_runtime runtime, const struct omh_counts *more);

/* The same for a cache of ours. reported starts as zeros, and the caller serialises its use. */
void omh_report_our_cache(enum omh_runtime runtime, const struct omh_cache *cache,
			  struct omh_counts *reported);

/* For the preload, once MPI has started: starts the library for good, for its totals. */
void omh_report_hooks(void);

/* ---- Supplied by the preload, where there is one. ---- */

/* Makes this process a rank, if it is none, and gives its record. */
__attribute__((weak)) struct omh_report *omh_rank_report(void);
/* Told of each cache that is not protected. Under --require it does not return. */
__attribute__((weak)) void omh_rank_unprotected(const char *cause);
/* Whether no other rank of the node has given this warning. */
__attribute__((weak)) bool omh_rank_is_news(const char *warning);
/* Whether the verdict on this process alone would now be "protected". */
__attribute__((weak)) bool omh_rank_is_protected(void);

#endif
