/* The watchers and the counts of the guards. See guard.h. */
#include "guard.h"

#include <pthread.h>

#include "bridge.h"

/* A process that is killed loses at most this many hits a thread. */
#define REPORT_EVERY 4096

struct omh_guard omh_guards[OMH_RUNTIMES];
OMH_TLS struct omh_guard_tally omh_guard_tallies[OMH_RUNTIMES];
static _Atomic uint64_t releases[OMH_RUNTIMES];
static atomic_bool has_counted[OMH_RUNTIMES];
static pthread_key_t thread_end;

/* The parent's registrations are stale in the child, and no hook says so. */
static void doubt_all(void)
{
	for (enum omh_runtime runtime = 0; runtime < OMH_RUNTIMES; runtime++)
		omh_guards[runtime].exceptions++;
}

static void prepare_for_fork(void)
{
	if (pthread_atfork(NULL, NULL, doubt_all) != 0)
		doubt_all();
}

int omh_guard_open(enum omh_runtime runtime)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct omh_guard *guard = &omh_guards[runtime];
	int error = omh_bridge_init();

	if (error)
		return error;
	error = omh_watcher_create(&guard->watcher);
	if (error) {
		omh_finalize();
		return error;
	}
	guard->signs = omh_watcher_signs(guard->watcher);
	pthread_once(&once, prepare_for_fork);
	return 0;
}

void omh_guard_close(enum omh_runtime runtime)
{
	omh_watcher_destroy(omh_guards[runtime].watcher);
	omh_guards[runtime].watcher = NULL;
	omh_finalize();
}

bool omh_guard_can_cache(void)
{
	return omh_support() & OMH_SUPPORT_RELEASE;
}

static void report(enum omh_runtime runtime, struct omh_counts more)
{
	more.hits += omh_guard_tallies[runtime].hits;
	omh_guard_tallies[runtime].hits = 0;
	omh_report_counts(runtime, &more);
}

static void report_thread(void *unused)
{
	(void)unused;
	for (enum omh_runtime runtime = 0; runtime < OMH_RUNTIMES; runtime++)
		if (omh_guard_tallies[runtime].hits)
			report(runtime, (struct omh_counts){ 0 });
}

static void create_key(void)
{
	if (pthread_key_create(&thread_end, report_thread) != 0)
		thread_end = (pthread_key_t)-1;
}

void omh_guard_count(enum omh_runtime runtime, struct omh_counts more)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct omh_guard_tally *tally = &omh_guard_tallies[runtime];

	if (!tally->report_at) {
		pthread_once(&once, create_key);
		pthread_setspecific(thread_end, tally);
		has_counted[runtime] = true;
		tally->report_at = 1;
	}
	/* A thread that is still alive at exit then loses at most half of its hits. */
	if (tally->hits >= tally->report_at && tally->report_at < REPORT_EVERY)
		tally->report_at *= 2;
	report(runtime, more);
}

void omh_guard_count_release(enum omh_runtime runtime)
{
	atomic_fetch_add_explicit(&releases[runtime], 1, memory_order_relaxed);
}

static void print(enum omh_runtime runtime, const char *bridge)
{
	const struct omh_runtime_report *counts;

	if (!has_counted[runtime])
		return;
	counts = &omh_report()->runtimes[runtime];
	omh_bridge_print(bridge, releases[runtime],
			 &(struct omh_counts){ .hits = counts->hits, .misses = counts->misses });
}

__attribute__((destructor)) static void report_at_exit(void)
{
	report_thread(NULL);
	print(OMH_RUNTIME_UCX, "ucx");
	print(OMH_RUNTIME_LIBFABRIC, "libfabric");
}
