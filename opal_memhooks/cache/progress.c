/*
 * Work that no get asks for. Outside omh_cache_progress it runs in the library's thread or in a
 * fork handler, and so only for registrars that have consented.
 */
#include "cache/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/os.h"
#include "base/wait.h"
#include "cache/budget.h"
#include "cache/device.h"
#include "cache/registrar.h"
#include "events/framework.h"
#include "regions/mark.h"

/* The thread lets this much work gather, and the program's own misses may do it first. */
#define NAP_NS (25 * OMH_MILLISECOND)
#define SWEPT_BY_A_CALL 64
#define SWEPT_BY_THE_THREAD 4096

/* The thread sets working and then reads pauses; fork and exit do the reverse. */
static _Atomic bool running, working;
static _Atomic unsigned pauses;

/* Takes the lock held, and returns without it. */
static void do_work(struct omh_cache *cache, size_t swept)
{
	/* Pairs with omh_set_wake(): what is invalidated after the collection wakes again. */
	atomic_store(&cache->set.woken, false);
	omh_cache_collect(cache);
	if (cache->given_device)
		omh_device_sweep(cache, swept);
	omh_cache_pay(cache);
	omh_cache_drain(cache);
	omh_cache_unlock(cache);
}

int omh_cache_progress(struct omh_cache *cache)
{
	const int error = omh_cache_check(__func__, cache);

	if (error)
		return error;
	omh_components_settle(0, 0);
	if (atomic_load(&cache->set.stale) || atomic_load(&cache->set.recheck) ||
	    atomic_load(&cache->set.woken) || atomic_load(&cache->needs_barrier) ||
	    atomic_load(&cache->owed) || cache->given_device) {
		pthread_mutex_lock(&cache->set.lock);
		do_work(cache, SWEPT_BY_A_CALL);
	}
	return 0;
}

static bool wants_thread(const struct omh_region_set *set)
{
	return atomic_load(&set->wakes) & OMH_CACHE_BACKGROUND;
}

static bool is_wanted(void)
{
	for (unsigned id = atomic_load(&omh_sets_used); id--;)
		if (wants_thread(atomic_load(&omh_sets[id])))
			return true;
	return false;
}

/* Gives whether to come again unasked. */
static bool visit_caches(void)
{
	bool again = false;

	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_region_set *const set = atomic_load(&omh_sets[id]);
		struct omh_cache *const cache =
			wants_thread(set) ? omh_cache_enter(set, OMH_REGISTRAR_DEREG_ANYWHERE)
					  : NULL;

		if (cache) {
			again |= cache->given_device && omh_cache_list(cache, OMH_CACHED)->count;
			do_work(cache, SWEPT_BY_THE_THREAD);
		}
	}
	return again;
}

static void work_in_background(void)
{
	pthread_detach(pthread_self());
	for (bool again = false;;) {
		if (again)
			omh_thread_end_if_alone();
		else
			omh_thread_await(&omh_background_bell);
		omh_sleep(NAP_NS);
		atomic_store(&omh_background_bell, 0);
		atomic_store(&working, true);
		again = atomic_load(&pauses) || visit_caches();
		atomic_store(&working, false);
		if (is_wanted())
			continue;
		/* A cache that is created just now either starts a thread, or is seen here. */
		atomic_store(&running, false);
		if (!is_wanted() || atomic_exchange(&running, true))
			return;
	}
}

/* The program may be one thread to itself, and must not fork or exit in the middle of our dereg. */
static void pause_thread(void)
{
	uint64_t waited = 0;

	atomic_fetch_add(&pauses, 1);
	while (atomic_load(&working) && !omh_registrar_calls.depth && omh_wait_more(&waited))
		;
}

int omh_background_start(void)
{
	static struct omh_thread thread = { .work = work_in_background };
	static _Atomic bool has_exit_handler;
	int error;

	if (atomic_load(&running) || atomic_exchange(&running, true))
		return 0;
	/* Handlers run in reverse, so this precedes those of the libraries that dereg calls. */
	if (!atomic_exchange(&has_exit_handler, true))
		atexit(pause_thread);
	error = omh_thread_start(&thread);
	if (!error)
		return 0;
	atomic_store(&running, false);
	return omh_set_error(error, "cannot start the thread for OMH_CACHE_BACKGROUND: %s",
			     strerror(-error));
}

void omh_caches_before_fork(void)
{
	pause_thread();
	/* From inside a registrar or a callback, a dereg could wait for its own caller. */
	if (omh_registrar_calls.depth || omh_in_callback())
		return;
	for (unsigned id = atomic_load(&omh_sets_used); id--;) {
		struct omh_cache *cache = (struct omh_cache *)atomic_load(&omh_sets[id]);

		/* No other cache's lock is taken: a signal handler may fork in the midst of a get.
		 */
		if (atomic_load(&cache->flushes_at_fork) &&
		    (cache = omh_cache_enter(&cache->set, OMH_REGISTRAR_DONTFORK))) {
			omh_cache_retire_idle(cache);
			omh_cache_unlock(cache);
			omh_cache_await_deregs(cache);
		}
	}
}

void omh_caches_after_fork(bool in_child)
{
	if (!in_child) {
		atomic_fetch_sub(&pauses, 1);
		return;
	}
	atomic_store(&pauses, 0);
	atomic_store(&working, false);
	atomic_store(&running, false);
	atomic_store(&omh_budget_used, 0);
}
