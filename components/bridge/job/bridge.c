/* Finds a runtime in the process, and feeds it our events. See bridge.h. */
#include "bridge.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "loaded.h"

bool omh_bridge_locate(const char *stem, char path[PATH_MAX])
{
	return omh_loaded_path(stem, path);
}

void *omh_bridge_symbol(const char *stem, const char *name)
{
	char path[PATH_MAX];
	void *library, *symbol;

	library = omh_bridge_locate(stem, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!library) {
		omh_set_error(-ENOENT, "%s.so is not loaded (link or load it first)", stem);
		return NULL;
	}
	symbol = dlsym(library, name);
	if (!symbol) {
		dlclose(library);
		omh_set_error(-ENOENT, "%s has no %s (use a version in opal_memhooks_bridges(7))",
			      path, name);
	}
	return symbol;
}

int omh_bridge_need(unsigned needed)
{
	if ((omh_support() & needed) == needed)
		return 0;
	return omh_set_error(-ENOTSUP, "no memory component reports releases in time "
				       "(omh info says why)");
}

int omh_bridge_init(unsigned needed)
{
	int error = omh_init();

	if (error)
		return error;
	error = omh_bridge_need(needed);
	if (error)
		omh_finalize();
	return error;
}

void omh_bridge_give_up(const char *bridge, const char *runtime, const char *consequence)
{
	omh_outcome_fall_short(omh_outcome_open(bridge, runtime), OMH_UNPROTECTED, consequence,
			       omh_last_error());
}

/* Hook context. */
static void forward(void *addr, size_t length, unsigned flags, void *arg)
{
	struct omh_feed *feed = arg;
	size_t room = UINTPTR_MAX - (uintptr_t)addr;

	if (flags & OMH_EVENT_SUPPORT_LOST)
		omh_outcome_check_support(feed->outcome);
	/* A freed block keeps its pages. UCX would take an empty range for a huge one. */
	if ((flags & OMH_EVENT_MALLOC) || length == 0 || room == 0)
		return;
	if (feed->skip_background &&
	    (flags & (OMH_EVENT_LATE | OMH_EVENT_IN_ALLOCATOR)) == OMH_EVENT_LATE)
		return;
	atomic_fetch_add_explicit(&feed->events, 1, memory_order_relaxed);
	/* The range of a call that is about to fail may wrap. */
	feed->release(addr, length < room ? length : room);
}

int omh_feed_start(struct omh_feed *feed)
{
	int error = omh_bridge_init(OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE);

	if (error)
		return error;
	if (!feed->outcome)
		feed->outcome = omh_outcome_open(feed->bridge, feed->runtime);
	error = omh_release_subscribe(forward, feed);
	if (error)
		omh_finalize();
	else
		omh_outcome_set(feed->outcome, OMH_FED);
	return error;
}

int omh_feed_stop(struct omh_feed *feed)
{
	int error = omh_release_unsubscribe(forward, feed);

	if (!error)
		omh_finalize();
	return error;
}

const char *omh_bridge_switch(const char *variable, bool *on)
{
	const char *value = getenv(variable);

	if (!value || !omh_text_trim(value, strlen(value)).length)
		return NULL;
	return omh_parse_flag(value, on);
}

static bool report_wanted(void)
{
	bool wanted = false;

	if (omh_bridge_switch("OPAL_MEMHOOKS_REPORT", &wanted))
		fputs("opal_memhooks: OPAL_MEMHOOKS_REPORT must be on or off\n", stderr);
	return wanted;
}

void omh_bridge_report(const char *bridge, _Atomic uint64_t *events)
{
	if (report_wanted())
		fprintf(stderr, "opal_memhooks: bridge=%s pid=%ld events=%" PRIu64 "\n", bridge,
			(long)getpid(), atomic_exchange_explicit(events, 0, memory_order_relaxed));
}

void omh_bridge_report_cache(const char *bridge, const struct omh_cache *cache)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };

	if (report_wanted() && omh_cache_read_stats(cache, &stats) == 0)
		fprintf(stderr,
			"opal_memhooks: bridge=%s pid=%ld events=%" PRIu64 " hits=%" PRIu64
			" misses=%" PRIu64 "\n",
			bridge, (long)getpid(), stats.invalidations, stats.hits, stats.misses);
}
