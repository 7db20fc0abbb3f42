/* Tells a runtime from a plain program by the name of the library that calls. */
#include "door.h"

#include "verbs_caller.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/text.h"
#include "components/bridge/job/loaded.h"
#include "libfabric.h"

#define SITES 64
#define KIND_BITS 3

static bool is_set_to(const char *variable, bool wanted)
{
	const char *text = getenv(variable);
	bool value = !wanted;

	return text && !omh_parse_flag(text, &value) && value == wanted;
}

static bool reads(const char *variable, const char *wanted)
{
	const char *text = getenv(variable);

	return text && strcmp(text, wanted) == 0;
}

/* NULL if our door sees each cache that UCX makes. */
static const char *why_ucx_is_out_of_reach(void)
{
#ifdef WITH_UCX_DOORS
	char path[PATH_MAX];

	return omh_loaded_path("libucs", path)
		       ? NULL
		       : "it is not in libucs.so (use a UCX that is built as shared libraries)";
#else
	return "opal_memhooks was built with --disable-ucx-bridge (build it again without that)";
#endif
}

static void check_ucx(bool cache_is_asked_for)
{
	const char *why = why_ucx_is_out_of_reach();

	(void)cache_is_asked_for;
	if (why && !is_set_to("UCX_RCACHE_ENABLE", false))
		omh_report_unprotected(OMH_RUNTIME_UCX, "UCX keeps its own cache, unguarded", why);
}

static void check_libfabric(bool cache_is_asked_for)
{
	(void)cache_is_asked_for;
	if (!door_libfabric_was_used() && !reads("FI_MR_CACHE_MONITOR", "disabled") &&
	    !reads("FI_MR_CACHE_MAX_COUNT", "0") &&
	    !(omh_report()->runtimes[OMH_RUNTIME_LIBFABRIC].seen & OMH_SEEN_GUARDED))
		omh_report_unprotected(
			OMH_RUNTIME_LIBFABRIC, "libfabric's cache is not guarded",
			"the program reaches libfabric past our preload (call "
			"omh_libfabric_attach, or set FI_MR_CACHE_MONITOR=disabled)");
}

/* Whoever has the cache beneath verbs serve its remote rights has turned its own cache off. */
static void check_mpi(bool cache_is_asked_for)
{
	if (!cache_is_asked_for || !is_set_to("OPAL_MEMHOOKS_VERBS_REMOTE", true))
		omh_report_unprotected(
			OMH_RUNTIME_VERBS, "this MPI calls verbs itself",
			"any cache of its own is out of our reach (turn that off, and "
			"set OMH_VERBS_CACHE=on and OPAL_MEMHOOKS_VERBS_REMOTE=on)");
}

/* The first that matches the caller's file name. */
static const struct kind {
	const char *pattern;
	enum omh_runtime runtime;
	void (*check)(bool cache_is_asked_for); /* reports a cache that no door reaches */
} kinds[] = {
	{ "libuct*", OMH_RUNTIME_UCX, check_ucx },
	{ "libfabric*", OMH_RUNTIME_LIBFABRIC, check_libfabric },
	{ "lib*-fi.so*", OMH_RUNTIME_LIBFABRIC, check_libfabric }, /* a provider */
	{ "mca_*", OMH_RUNTIME_OPEN_MPI, NULL },
	{ "libopen-pal*", OMH_RUNTIME_OPEN_MPI, NULL },
	{ "libmpi*", OMH_RUNTIME_VERBS, check_mpi },
	{ "*", OMH_RUNTIME_VERBS, NULL },
};
_Static_assert(sizeof(kinds) / sizeof(*kinds) <= 1 << KIND_BITS, "a kind fits beside an address");

static size_t kind_of(const void *caller)
{
	Dl_info info;
	const char *name = dladdr(caller, &info) && info.dli_fname ? basename(info.dli_fname) : "";
	size_t kind = 0;

	while (fnmatch(kinds[kind].pattern, name, 0) != 0)
		kind++;
	return kind;
}

/* dladdr takes the loader's lock and searches symbols, so each call site's answer is kept. */
static const struct kind *look_up(const void *caller, bool cache_is_asked_for)
{
	static _Atomic uint64_t sites[SITES];
	_Atomic uint64_t *const site = &sites[((uintptr_t)caller >> 2) % SITES];
	const uint64_t known = atomic_load_explicit(site, memory_order_relaxed);
	size_t kind = known % (1 << KIND_BITS);

	if (known >> KIND_BITS != (uintptr_t)caller) {
		kind = kind_of(caller);
		if (kinds[kind].check)
			kinds[kind].check(cache_is_asked_for);
		atomic_store_explicit(site, (uint64_t)(uintptr_t)caller << KIND_BITS | kind,
				      memory_order_relaxed);
	}
	return &kinds[kind];
}

bool verbs_note_caller(const void *caller, bool cache_is_asked_for, enum omh_runtime *runtime)
{
	const int saved_errno = errno;
	uint32_t caches = OMH_SEEN_OUR_CACHE | OMH_SEEN_GUARDED | OMH_SEEN_UNPROTECTED;

	*runtime = look_up(caller, cache_is_asked_for)->runtime;
	/* UCX's caches that need no guard hold other processes' pages, and never call verbs. */
	if (*runtime != OMH_RUNTIME_UCX)
		caches |= OMH_SEEN_NEVER_STALE;
	caches &=
		atomic_load_explicit(&omh_report()->runtimes[*runtime].seen, memory_order_relaxed);
	if (!caches)
		omh_report_seen(*runtime, OMH_SEEN_UNCACHED);
	errno = saved_errno;
	return caches;
}
