/* The reports that ask the core library, which only the bridge library links. See report.h. */
#include "report.h"

#include <stdio.h>

static void add(_Atomic uint64_t *count, uint64_t more)
{
	if (more)
		atomic_fetch_add_explicit(count, more, memory_order_relaxed);
}

static void add_pinned(struct omh_report *report, int64_t bytes)
{
	const int64_t now =
		atomic_fetch_add_explicit(&report->pinned_bytes, bytes, memory_order_relaxed) +
		bytes;
	int64_t peak = atomic_load_explicit(&report->peak_pinned_bytes, memory_order_relaxed);

	while (now > peak &&
	       !atomic_compare_exchange_weak_explicit(&report->peak_pinned_bytes, &peak, now,
						      memory_order_relaxed, memory_order_relaxed))
		;
}

void omh_report_counts(enum omh_runtime runtime, const struct omh_counts *more,
		       const char *unproved_cause)
{
	struct omh_report *report = omh_report();
	struct omh_runtime_report *counts = &report->runtimes[runtime];

	add(&counts->hits, more->hits);
	add(&counts->misses, more->misses);
	add(&counts->unproved, more->unproved);
	add(&counts->prevented, more->prevented);
	add_pinned(report, more->pinned_bytes);
	if (more->unproved && unproved_cause && !*report->unproved_cause)
		snprintf(report->unproved_cause, sizeof(report->unproved_cause), "%s",
			 unproved_cause);
}

void omh_report_our_cache(enum omh_runtime runtime, const struct omh_cache *cache,
			  struct omh_counts *reported)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	const struct omh_counts before = *reported;

	if (omh_cache_read_stats(cache, &stats) != 0)
		return;
	*reported = (struct omh_counts){ .hits = stats.hits,
					 .misses = stats.misses,
					 .pinned_bytes = (int64_t)stats.bytes };
	omh_report_counts(runtime,
			  &(struct omh_counts){ .hits = reported->hits - before.hits,
						.misses = reported->misses - before.misses,
						.pinned_bytes = reported->pinned_bytes -
								before.pinned_bytes },
			  NULL);
}
