/*
 * What the guards of UCX and libfabric share. Those runtimes keep their own caches. A guard has a
 * watch on each registration there, and lets it be used again only while that watch is fresh.
 */
#ifndef OMH_BRIDGE_GUARD_H
#define OMH_BRIDGE_GUARD_H

#include "private.h"
#include "report.h"

/* One for each runtime, on a cache line that hits only read. */
struct omh_guard {
	_Alignas(64) struct omh_watcher *watcher;
	struct omh_watcher_signs signs;
	/* How many registrations need a check of their own: those of shared memory, or with no
	 * watch. Each is counted before it can be hit. */
	_Atomic size_t exceptions;
};
extern struct omh_guard omh_guards[OMH_RUNTIMES] __attribute__((visibility("hidden")));

/* omh_init, and the watcher. Fails if no memory component is on, or a setting is wrong. */
int omh_guard_open(enum omh_runtime runtime);
void omh_guard_close(enum omh_runtime runtime);

/*
 * Whether every registration is fresh, as is usual. A hit then need not find its own watch, which
 * would cost it two cache misses. A release that begins after this is one that races with the use.
 */
static inline bool omh_guard_is_quiet(const struct omh_guard *guard)
{
	return !(*guard->signs.doubts | *guard->signs.settling | guard->exceptions);
}

/* False if nothing that this process registers could ever be proved fresh. */
bool omh_guard_can_cache(void);

/* What this thread has counted and not yet reported. So hits write to no shared cache line. */
struct omh_guard_tally {
	uint32_t hits, report_at;
};
extern OMH_TLS struct omh_guard_tally omh_guard_tallies[OMH_RUNTIMES]
	__attribute__((visibility("hidden")));

/* Reports more, and this thread's hits with it. */
void omh_guard_count(enum omh_runtime runtime, struct omh_counts more);
/* Counts a hit that the runtime offered and the guard refused, because of a release. */
void omh_guard_count_release(enum omh_runtime runtime);

/* The latest hit is never reported from here, so it can still be taken back. */
static inline void omh_guard_count_hit(enum omh_runtime runtime)
{
	struct omh_guard_tally *tally = &omh_guard_tallies[runtime];

	if (__builtin_expect(tally->hits >= tally->report_at, 0))
		omh_guard_count(runtime, (struct omh_counts){ 0 });
	tally->hits++;
}

#endif
