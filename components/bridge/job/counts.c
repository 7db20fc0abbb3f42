/* The reports that ask the core library, which only the bridge library links. See report.h. */
#include "report.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "export.h"
#include "private.h"

static _Atomic pid_t counting; /* this process, once it has reported counts */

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

static void note_level(struct omh_report *report, const struct omh_totals *totals)
{
	/* The best level needs no explaining, unless the user has vouched for it. */
	const bool has_cause =
		totals->level != OMH_LEVEL_CLEAR || strstr(totals->level_cause, "OMH_TRUST");

	report->level = (uint32_t)totals->level;
	snprintf(report->level_name, sizeof(report->level_name), "%s", totals->level_name);
	snprintf(report->level_cause, sizeof(report->level_cause), "%s",
		 has_cause ? totals->level_cause : "");
}

/* Of two threads that come at once, one will do. A library that is closed has no level. */
static void note_totals(struct omh_report *report, bool is_open)
{
	static atomic_flag is_busy = ATOMIC_FLAG_INIT;
	struct omh_totals totals = { .size = sizeof(totals) };

	if (atomic_flag_test_and_set(&is_busy))
		return;
	if (!counting)
		counting = getpid();
	if (omh_read_totals(&totals) == 0) {
		if (is_open && (!*report->level_name || totals.level <= report->level))
			note_level(report, &totals);
		if (totals.unproven_uses > report->unproved)
			snprintf(report->unproved_cause, sizeof(report->unproved_cause), "%s",
				 totals.unproven_reason);
		report->unproved = MAX(report->unproved, totals.unproven_uses);
		report->prevented = MAX(report->prevented, totals.stale_prevented);
		report->malloc_released_bytes =
			MAX(report->malloc_released_bytes, totals.malloc_released_bytes);
	}
	atomic_flag_clear(&is_busy);
}

void omh_report_counts(enum omh_runtime runtime, const struct omh_counts *more)
{
	struct omh_report *report = omh_report();

	add(&report->runtimes[runtime].hits, more->hits);
	add(&report->runtimes[runtime].misses, more->misses);
	add_pinned(report, more->pinned_bytes);
	note_totals(report, true);
}

void omh_report_our_cache(enum omh_runtime runtime, const struct omh_cache *cache,
			  struct omh_counts *reported)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	const struct omh_counts before = *reported;

	if (omh_cache_read_stats(cache, &stats) != 0)
		return;
	*reported = (struct omh_counts){ stats.hits, stats.misses, (int64_t)stats.bytes };
	omh_report_counts(runtime,
			  &(struct omh_counts){ reported->hits - before.hits,
						reported->misses - before.misses,
						reported->pinned_bytes - before.pinned_bytes });
}

OMH_BRIDGE_EXPORT void omh_report_hooks(void)
{
	static atomic_flag has_started = ATOMIC_FLAG_INIT;

	if (atomic_flag_test_and_set(&has_started))
		return;
	if (omh_init())
		omh_warn("a job cannot be protected with these settings", omh_last_error());
	else
		note_totals(omh_report(), true);
}

/* Every rank is likely to have the same cause for a warning. */
__attribute__((constructor)) static void warn_once_a_node(void)
{
	if (omh_rank_is_news)
		omh_warn_ask(omh_rank_is_news);
}

/* A forked child shares its parent's record, and has only an old copy of the totals. */
__attribute__((destructor)) static void note_last_totals(void)
{
	if (counting == getpid())
		note_totals(omh_report(), omh_support());
}
