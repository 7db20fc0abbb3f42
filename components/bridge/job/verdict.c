#include "verdict.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#define SERVED (OMH_SEEN_OUR_CACHE | OMH_SEEN_GUARDED | OMH_SEEN_BENEATH_VERBS)
#define HARMLESS (OMH_SEEN_UNCACHED | OMH_SEEN_NEVER_STALE)

const char *const verdict_names[VERDICTS] = { "protected", "uncached", "idle", "unprotected",
					      "unfinished" };
const char *const verdict_runtimes[OMH_RUNTIMES] = { "Open MPI", "UCX", "libfabric",
						     "the program" };

static const char absent_cause[] =
	"a rank started MPI without our library: it was not under omh protect, is statically "
	"linked or in a container without our files, or found no room in /dev/shm (start every "
	"rank as in: mpirun omh protect -- ./program)";
static const char unfinished_cause[] =
	"a rank was not seen to end: it is still running, or was killed";

static void count_ranks(struct verdict *verdict, const struct job_account *account, bool has_ended)
{
	const unsigned joined = MAX(account->started, account->mpi_ranks);
	/* Each task of a launcher need not register memory, nor be a part of one MPI job. */
	const bool all_are_due = account->expected_ranks && account->expected_is_exact &&
				 (account->started || (account->mpi_ranks && account->has_pmi));
	const unsigned ended = MAX(account->ended, account->mpi_ranks - account->killed_mpi_ranks);
	unsigned absent = 0;

	verdict->ranks = all_are_due ? account->expected_ranks : MAX(joined, 1);
	if (has_ended && all_are_due && account->mpi_ranks && account->has_pmi)
		absent = verdict->ranks - MIN(account->mpi_ranks, verdict->ranks);
	verdict->unprotected_ranks = MIN(account->unprotected_ranks + absent, verdict->ranks);
	verdict->heard = joined && !absent ? MIN(ended, verdict->ranks) : verdict->ranks;
}

static uint32_t all_seen(const struct omh_report *report)
{
	uint32_t seen = 0;

	for (size_t i = 0; i < OMH_RUNTIMES; i++)
		seen |= report->runtimes[i].seen;
	return seen;
}

enum verdict_kind verdict_of_process(const struct omh_report *report)
{
	const uint32_t seen = all_seen(report);

	if (report->has_cause)
		return VERDICT_UNPROTECTED;
	if (seen & SERVED)
		return VERDICT_PROTECTED;
	return seen & HARMLESS ? VERDICT_UNCACHED : VERDICT_IDLE;
}

/*
 * The library counts each registration of memory that was cached, and then released in a way that
 * hooks on libc's functions miss. Stock would have used the old one only if it has a cache at all,
 * and only such hooks. The count is for the whole process, so one doubt voids it.
 */
uint64_t verdict_prevented(const struct omh_report *report)
{
	const uint32_t seen = all_seen(report);

	return seen & SERVED && !(seen & (OMH_SEEN_BENEATH_VERBS | OMH_SEEN_SHARP_MONITOR))
		       ? report->prevented
		       : 0;
}

void verdict_reach(struct verdict *verdict, const struct job_account *account, bool has_ended)
{
	*verdict = (struct verdict){ .cause = "" };
	for (size_t i = 0; i < OMH_RUNTIMES; i++) {
		verdict->hits += account->sum.runtimes[i].hits;
		verdict->misses += account->sum.runtimes[i].misses;
	}
	advice_reach(&verdict->advice, &account->usage);
	count_ranks(verdict, account, has_ended);
	if (verdict->unprotected_ranks) {
		verdict->kind = VERDICT_UNPROTECTED;
		verdict->cause = account->sum.has_cause ? account->sum.cause : absent_cause;
	} else if (!has_ended || account->ended < account->started || account->killed_mpi_ranks) {
		verdict->kind = VERDICT_UNFINISHED;
		verdict->cause = unfinished_cause;
	} else {
		verdict->kind = verdict_of_process(&account->sum);
	}
}

void line_add(struct line *line, const char *format, ...)
{
	const size_t used = strlen(line->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line->text + used, sizeof(line->text) - used, format, arguments);
	va_end(arguments);
}

void verdict_label(struct line *line, const struct job_account *account,
		   const struct verdict *verdict)
{
	struct utsname system = { .nodename = "" };

	uname(&system);
	line_add(line, "omh protect [%s", system.nodename);
	if (verdict && account->lone_rank >= 0)
		line_add(line, ", rank %d", account->lone_rank);
	else if (verdict && verdict->heard < verdict->ranks)
		line_add(line, ", only %u of %u ranks", verdict->heard, verdict->ranks);
	else if (verdict && verdict->ranks > 1)
		line_add(line, ", %u ranks", verdict->ranks);
	line_add(line, "]: ");
}

/* A runtime that has a cache also registers some memory without it, which is no news. */
static uint32_t news_of(const struct job_account *account, size_t runtime)
{
	const uint32_t seen = account->sum.runtimes[runtime].seen;

	return seen & SERVED ? seen & SERVED : seen;
}

/* Lists what was seen among kinds, after lead. False if nothing was. */
static bool list_runtimes(struct line *line, const struct job_account *account, uint32_t kinds,
			  const char *lead)
{
	static const struct {
		uint32_t seen;
		const char *before, *after;
	} phrases[] = {
		{ OMH_SEEN_OUR_CACHE, "our cache served ", "" },
		{ OMH_SEEN_BENEATH_VERBS, "our cache served ", " beneath verbs" },
		{ OMH_SEEN_GUARDED, "we guarded ", "'s cache" },
		{ OMH_SEEN_UNCACHED, "", " registered memory with no cache" },
		{ OMH_SEEN_NEVER_STALE, "", " used a cache that needs no guard" },
	};
	bool any = false;

	for (size_t i = 0; i < sizeof(phrases) / sizeof(*phrases); i++)
		for (size_t runtime = 0; runtime < OMH_RUNTIMES; runtime++)
			if (news_of(account, runtime) & kinds & phrases[i].seen) {
				line_add(line, "%s%s%s%s", any ? " and " : lead, phrases[i].before,
					 verdict_runtimes[runtime], phrases[i].after);
				any = true;
			}
	return any;
}

static const char *plural(uint64_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

static void describe_protection(struct line *line, const struct omh_report *sum,
				const struct verdict *verdict)
{
	line_add(line, ", with %" PRIu64 " hit%s and %" PRIu64 " miss%s", verdict->hits,
		 plural(verdict->hits, "s"), verdict->misses, plural(verdict->misses, "es"));
	if (sum->prevented)
		line_add(line,
			 ". That prevented at least %" PRIu64 " use%s of a stale registration",
			 sum->prevented, plural(sum->prevented, "s"));
	if (sum->unproved)
		line_add(line,
			 ". Memory was registered again %" PRIu64
			 " time%s, because we could not prove it fresh%s%s",
			 sum->unproved, plural(sum->unproved, "s"),
			 *sum->unproved_cause ? ": " : "", sum->unproved_cause);
	if (*sum->level_name)
		line_add(line, ". Level: %s%s%s", sum->level_name,
			 *sum->level_cause ? ", because " : "", sum->level_cause);
}

void verdict_describe(struct line *line, const struct job_account *account,
		      const struct verdict *verdict)
{
	if (verdict->kind == VERDICT_UNPROTECTED) {
		line_add(line, "NOT protected");
		if (verdict->unprotected_ranks < verdict->heard)
			line_add(line, " in %u rank%s", verdict->unprotected_ranks,
				 plural(verdict->unprotected_ranks, "s"));
		line_add(line, ": %s", verdict->cause);
	} else if (list_runtimes(line, account, SERVED, "protected: ")) {
		describe_protection(line, &account->sum, verdict);
	} else if (!list_runtimes(line, account, HARMLESS, "cannot be stale: ")) {
		line_add(line, "nothing registered memory with verbs or with a runtime's cache");
	}
	if (verdict->advice.keep_memory)
		line_add(line, ". Advice: %s", verdict->advice.text);
}
