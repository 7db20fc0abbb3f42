/* Tells a runtime from a plain program by the library that calls, and records what we do for it. */
#include "owner.h"

#include <dlfcn.h>
#include <string.h>

#include "components/bridge/job/bridge.h"
#include "runtimes.h"

#define REMOTE_VARIABLE "OPAL_MEMHOOKS_VERBS_REMOTE"

static bool never(void)
{
	return false;
}

/* The first whose prefix starts the caller's file name. */
static struct kind {
	const char *prefix, *runtime;
	bool (*cache_is_off)(void); /* NULL where we do not know the cache */
	bool is_mpi;
	struct omh_outcome *_Atomic outcome;
} kinds[] = {
	{ "libuct", "UCX", .cache_is_off = verbs_ucx_cache_is_off },
	{ "libfabric", "libfabric", .cache_is_off = verbs_libfabric_cache_is_off },
	{ "libverbs-", "libfabric", .cache_is_off = verbs_libfabric_cache_is_off },
	{ "mca_", "Open MPI", .cache_is_off = never },
	{ "libopen-pal", "Open MPI", .cache_is_off = never },
	{ "libmpi", "an unknown MPI", .is_mpi = true },
	{ "", .runtime = "the program" },
};

static struct kind *kind_of(const void *caller)
{
	struct kind *kind = kinds;
	Dl_info info;
	const char *name = dladdr(caller, &info) && info.dli_fname ? basename(info.dli_fname) : "";

	while (strncmp(name, kind->prefix, strlen(kind->prefix)) != 0)
		kind++;
	return kind;
}

static enum caching choose(const struct kind *kind, struct omh_outcome *outcome)
{
	bool asked = false;
	const char *wrong = omh_bridge_switch(REMOTE_VARIABLE, &asked);

	/* Beneath a cache that is on, ours would only keep pinned what that one lets go. */
	if (kind->cache_is_off && !kind->cache_is_off())
		return CACHE_NOTHING;
	if (wrong)
		omh_outcome_fall_short(outcome, OMH_UNPROTECTED, REMOTE_VARIABLE, wrong);
	else if (kind->is_mpi && !asked)
		omh_outcome_fall_short(outcome, OMH_UNPROTECTED, "this MPI calls verbs itself",
				       "any cache of its own is out of our reach (turn that off, "
				       "and set " REMOTE_VARIABLE "=on)");
	else if (omh_init())
		omh_outcome_fall_short(outcome, OMH_UNPROTECTED, "nothing is cached beneath verbs",
				       omh_last_error());
	else
		return kind->cache_is_off || asked ? CACHE_ALL_RIGHTS : CACHE_LOCAL_RIGHTS;
	return CACHE_NOTHING;
}

struct owner verbs_owner_of(const void *caller)
{
	struct kind *kind = kind_of(caller);
	struct owner owner = { .outcome = kind->outcome };

	/* Threads that race here open one each, which does no harm. */
	if (!owner.outcome)
		kind->outcome = owner.outcome = omh_outcome_open("verbs", kind->runtime);
	owner.caching = choose(kind, owner.outcome);
	if (owner.caching != CACHE_NOTHING)
		omh_outcome_set(owner.outcome, OMH_CACHED);
	omh_outcome_registered(owner.outcome);
	return owner;
}
