/* Adds the outcomes up by runtime. One shortfall in any process is enough to spoil the verdict. */
#include "verdict.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/outcome.h"
#include "job.h"

#define RUNTIMES_MAX 8
#define OPEN_MPI "Open MPI"
#define MEMBER_SIZE(member) sizeof(((struct omh_outcome *)0)->member)

struct runtime {
	char name[MEMBER_SIZE(runtime)];
	bool has_own_cache; /* which was seen to register memory */
	bool is_unreached;  /* and in some process no bridge fed that cache */
	bool is_passed_on;  /* it registered, and our cache took none of it */
	bool is_served;	    /* by our cache */
	bool is_beneath;    /* which is the one beneath verbs */
};

struct tally {
	bool is_lax; /* some process that registered was not in strict mode */
	struct runtime runtimes[RUNTIMES_MAX];
	uint64_t hits, misses;
	char why[MEMBER_SIZE(why)];
};

static struct runtime *runtime_called(struct tally *tally, const char *name)
{
	struct runtime *runtime = tally->runtimes;

	while (*runtime->name && strcmp(runtime->name, name) != 0 &&
	       runtime < tally->runtimes + RUNTIMES_MAX - 1)
		runtime++;
	snprintf(runtime->name, sizeof(runtime->name), "%s", name);
	return runtime;
}

static bool read_outcome(int folder, const char *name, struct omh_outcome *outcome)
{
	const int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
	bool is_whole;

	if (file < 0)
		return false;
	is_whole = read(file, outcome, sizeof(*outcome)) == sizeof(*outcome);
	close(file);
	return is_whole && outcome->format == OMH_OUTCOME_FORMAT;
}

/* A search among the outcomes of one process, whose names start with its pid. */
struct feed_search {
	const char *name, *runtime;
	bool is_fed, is_strict;
};

/* Open MPI passes its events on to the libraries under it. */
static void match_feed(int folder, const char *name, void *arg)
{
	struct feed_search *search = arg;
	struct omh_outcome outcome;

	if (strncmp(name, search->name, strcspn(search->name, ".") + 1) != 0 ||
	    !read_outcome(folder, name, &outcome) ||
	    outcome.protection != (outcome.strict ? OMH_FED_STRICT : OMH_FED))
		return;
	if (strcmp(outcome.runtime, search->runtime) == 0 ||
	    strcmp(outcome.runtime, OPEN_MPI) == 0) {
		search->is_fed = true;
		search->is_strict = outcome.strict;
	}
}

/* A feed in another process, such as another program of a script, does nothing for this cache. */
static void add_own_cache(struct tally *tally, struct runtime *runtime, int folder,
			  const char *name)
{
	struct feed_search search = { .name = name, .runtime = runtime->name };
	/* The caller is part of the way through its own descriptor. */
	const int again = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (again >= 0) {
		job_each_entry(again, match_feed, &search);
		close(again);
	}
	runtime->has_own_cache = true;
	runtime->is_unreached |= !search.is_fed;
	tally->is_lax |= !search.is_strict;
}

static void add_outcome(int folder, const char *name, void *arg)
{
	struct tally *tally = arg;
	struct omh_outcome outcome;
	struct runtime *runtime;

	if (!read_outcome(folder, name, &outcome))
		return;
	/* That a feed lacks strict mode's events is no loss where its runtime's cache is off. */
	if (*outcome.why && (outcome.protection == OMH_UNPROTECTED || outcome.registered))
		memcpy(tally->why, outcome.why, sizeof(tally->why));
	if (!outcome.registered)
		return;
	runtime = runtime_called(tally, outcome.runtime);
	if (outcome.protection != OMH_CACHED) {
		add_own_cache(tally, runtime, folder, name);
		return;
	}
	tally->is_lax |= !outcome.strict;
	runtime->is_passed_on |= !outcome.served;
	if (!outcome.served)
		return;
	runtime->is_served = true;
	runtime->is_beneath |= strcmp(outcome.bridge, "verbs") == 0;
	tally->hits += outcome.hits;
	tally->misses += outcome.misses;
}

__attribute__((format(printf, 2, 3))) static void say(struct verdict *verdict, const char *format,
						      ...)
{
	const size_t used = strlen(verdict->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict->text + used, sizeof(verdict->text) - used, format, arguments);
	va_end(arguments);
}

static const struct runtime *find_unreached(const struct tally *tally)
{
	for (const struct runtime *at = tally->runtimes; at < tally->runtimes + RUNTIMES_MAX; at++)
		if (at->is_unreached)
			return at;
	return NULL;
}

static void describe_idleness(struct verdict *verdict, const struct tally *tally)
{
	for (const struct runtime *at = tally->runtimes; at < tally->runtimes + RUNTIMES_MAX; at++)
		if (at->is_passed_on)
			say(verdict, "%s%s",
			    *verdict->text
				    ? " and "
				    : "our cache was not used: it passed on every registration of ",
			    at->name);
	if (!*verdict->text)
		say(verdict, "nothing registered memory with verbs or with a runtime's cache");
}

static void describe_protection(struct verdict *verdict, const struct tally *tally)
{
	const char *lead = tally->is_lax ? "protected: " : "protected in strict mode: ";
	bool is_served = false;

	for (const struct runtime *at = tally->runtimes; at < tally->runtimes + RUNTIMES_MAX; at++)
		if (at->is_served) {
			say(verdict, "%s%s%s%s", is_served ? " and " : lead,
			    is_served ? "" : "our cache served ", at->name,
			    at->is_beneath ? " beneath verbs" : "");
			is_served = true;
		}
	if (is_served)
		say(verdict, ", with %" PRIu64 " hit%s and %" PRIu64 " miss%s", tally->hits,
		    tally->hits == 1 ? "" : "s", tally->misses, tally->misses == 1 ? "" : "es");
	for (const struct runtime *at = tally->runtimes; at < tally->runtimes + RUNTIMES_MAX; at++)
		if (at->has_own_cache)
			say(verdict, "%sour hooks fed %s's own cache", *verdict->text ? "; " : lead,
			    at->name);
}

void verdict_reach(struct verdict *verdict, int folder)
{
	struct tally tally = { 0 };
	const struct runtime *unreached;

	job_each_entry(folder, add_outcome, &tally);
	unreached = find_unreached(&tally);
	*verdict = (struct verdict){ .kind = VERDICT_UNPROTECTED };
	if (*tally.why) {
		say(verdict, "NOT protected: %s", tally.why);
	} else if (unreached) {
		say(verdict,
		    "NOT protected: %s registered memory, and no bridge reached its cache (install "
		    "its headers and build opal_memhooks again, or see omh-protect(1))",
		    unreached->name);
	} else {
		describe_protection(verdict, &tally);
		verdict->kind = *verdict->text ? VERDICT_PROTECTED : VERDICT_IDLE;
	}
	if (verdict->kind == VERDICT_IDLE)
		describe_idleness(verdict, &tally);
}
