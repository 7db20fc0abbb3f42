/* Watches: regions with no registration, for a cache that is not ours. Not from a hook. */
#include <errno.h>
#include <sched.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/wait.h"
#include "events/framework.h"
#include "events/host_memory.h"
#include "regions/set.h"

enum watcher_list {
	WATCHING = 1,
	UNDELIVERED,
	DELIVERED,
	REMOVED, /* but a hook has yet to hand them over */
};

struct omh_watcher {
	struct omh_region_set set;
	_Atomic bool has_undelivered;
};
_Static_assert(sizeof(struct omh_watcher) <= OMH_SET_BLOCK, "it fits a set's block");

static void reset(struct omh_region_set *set)
{
	struct omh_watcher *watcher = (struct omh_watcher *)set;

	atomic_store(&watcher->has_undelivered, false);
}

static void lock(struct omh_watcher *watcher)
{
	pthread_mutex_lock(&watcher->set.lock);
	if (!atomic_load(&watcher->set.stale))
		return;
	/* Before the stack empties: omh_watcher_deliver() reads the two in the other order. */
	atomic_store(&watcher->has_undelivered, true);
	for (struct omh_region *region = omh_set_take_stale(&watcher->set), *next; region;
	     region = next) {
		next = region->next_stale;
		if (region->list == REMOVED)
			omh_region_free(&watcher->set, region);
		else
			omh_region_move(&watcher->set, region, UNDELIVERED);
	}
}

/* A hook that comes after these loads changes the count before it returns. */
static void clear_doubts(struct omh_region_set *set)
{
	uint64_t doubts = atomic_load(&set->doubts);

	if (doubts && !atomic_load(&set->hooks_inside) && !atomic_load(&set->stale) &&
	    !set->lists[UNDELIVERED].count && !set->lists[DELIVERED].count)
		atomic_compare_exchange_strong(&set->doubts, &doubts, 0);
}

static void unlock(struct omh_watcher *watcher)
{
	atomic_store(&watcher->has_undelivered, watcher->set.lists[UNDELIVERED].count != 0);
	clear_doubts(&watcher->set);
	pthread_mutex_unlock(&watcher->set.lock);
}

int omh_watcher_create(struct omh_watcher **watcher)
{
	struct omh_region_set *set;
	int error;

	if (!watcher)
		return omh_error_null(__func__, "watcher");
	error = omh_set_open(__func__, reset, &set);
	if (error)
		return error;
	atomic_store(&set->kind, OMH_SET_WATCHER);
	omh_lock();
	omh_components_use();
	omh_unlock();
	*watcher = (struct omh_watcher *)set;
	return 0;
}

static void remove_locked(struct omh_watcher *watcher, struct omh_region *region)
{
	if (region->list != WATCHING || omh_set_withdraw(&watcher->set, region))
		omh_region_free(&watcher->set, region);
	else
		omh_region_move(&watcher->set, region, REMOVED);
}

int omh_watcher_destroy(struct omh_watcher *watcher)
{
	const int error = omh_set_check(__func__, watcher, OMH_SET_WATCHER);
	struct omh_region *region;

	if (error)
		return error;
	for (;; sched_yield()) {
		lock(watcher);
		while ((region = watcher->set.lists[WATCHING].first) ||
		       (region = watcher->set.lists[UNDELIVERED].first) ||
		       (region = watcher->set.lists[DELIVERED].first))
			remove_locked(watcher, region);
		region = watcher->set.lists[REMOVED].first;
		unlock(watcher);
		if (!region)
			break;
	}
	atomic_store(&watcher->set.kind, OMH_SET_CLOSED);
	omh_set_close(&watcher->set);
	return 0;
}

static int commit(struct omh_region_set *set, struct omh_region *region)
{
	const uintptr_t last = omh_key_last(omh_region_start(region), omh_region_end(region));
	int error = -ENOSPC;

	for (unsigned index = 0; index < OMH_INDEXES && error == -ENOSPC; index++) {
		uintptr_t first = omh_region_start(region);

		if (!omh_index_next(&set->indexes[index], &first, last))
			error = omh_set_commit(set, region, index);
	}
	if (error && error != -EAGAIN)
		omh_set_abort(set, region);
	return error;
}

/* Called and returns with the lock held, but drops it to ask the components. */
static int start_watching(struct omh_watcher *watcher, struct omh_region *region,
			  enum omh_memory memory)
{
	bool admitted;

	if (!omh_set_begin(&watcher->set, region))
		return -EAGAIN;
	unlock(watcher);
	admitted = omh_host_memory_admit(region, memory);
	lock(watcher);
	if (admitted)
		return commit(&watcher->set, region);
	omh_set_abort(&watcher->set, region);
	return -ENOTSUP;
}

static int refuse(enum omh_memory memory)
{
	return omh_set_error(-ENOTSUP, "omh_watch_add: releases of the range cannot be seen: %s",
			     omh_count_unproven(memory));
}

int omh_watch_add(struct omh_watcher *watcher, const void *addr, size_t length, void *arg,
		  struct omh_watch **watch)
{
	const uintptr_t start = omh_page_down((uintptr_t)addr);
	const uintptr_t end = omh_page_up((uintptr_t)addr + length);
	struct omh_region *region;
	enum omh_memory memory;
	int error;

	if (!watch)
		return omh_error_null(__func__, "watch");
	if ((error = omh_set_check(__func__, watcher, OMH_SET_WATCHER)) ||
	    (error = omh_check_range(__func__, addr, length)) ||
	    (error = omh_host_memory_check(__func__, (uintptr_t)addr, (uintptr_t)addr + length)) <
		    0)
		return error;
	memory = (enum omh_memory)error;
	if (memory == OMH_MEMORY_FILE)
		return refuse(memory);
	if (memory == OMH_MEMORY_FOREIGN || start >= OMH_ADDRESS_LIMIT)
		return omh_set_error(
			-ENODEV,
			"omh_watch_add: releases of the range cannot be seen: it is not plain host memory");

	omh_components_settle(start, end - start);
	lock(watcher);
	region = omh_region_new(&watcher->set, start, end - start);
	error = region ? start_watching(watcher, region, memory) : -ENOMEM;
	if (!error) {
		omh_ref_of(region)->key = arg;
		omh_region_move(&watcher->set, region, WATCHING);
		*watch = (struct omh_watch *)region;
	} else if (region) {
		omh_region_free(&watcher->set, region);
	}
	unlock(watcher);

	if (!error || error == -ENOMEM)
		return error ? omh_arena_error() : 0;
	if (error == -ENOTSUP)
		return refuse(memory);
	return omh_set_error(error, "%s: %s", __func__,
			     error == -EAGAIN ? "a release of the range is in flight"
					      : "the range overlaps 64 other watches");
}

void omh_watch_remove(struct omh_watcher *watcher, struct omh_watch *watch)
{
	struct omh_region *region = (struct omh_region *)watch;

	if (!watcher || !region || omh_is_inherited(region) || omh_set_of(region) != &watcher->set)
		return;
	lock(watcher);
	remove_locked(watcher, region);
	unlock(watcher);
}

/* Of the bytes that the range and the watch have in common. */
__attribute__((noinline)) static int check_slowly(struct omh_region *region, uintptr_t start,
						  size_t length)
{
	uintptr_t end;

	if (!region)
		return omh_error_null("omh_watch_check", "watch");
	end = omh_page_up(omh_untagged_end(start, length));
	end = end < omh_region_end(region) ? end : omh_region_end(region);
	start = omh_page_down(omh_untagged(start));
	start = start > omh_region_start(region) ? start : omh_region_start(region);
	length = start < end ? end - start : 0;
	omh_components_settle(start, length);
	if (!omh_is_inherited(region) && omh_is_proved(region, start, length))
		return 0;
	return omh_set_error(-ESTALE, "omh_watch_check: pages of the range were released");
}

int omh_watch_check_part(const struct omh_watch *watch, const void *addr, size_t length)
{
	struct omh_region *const region = (struct omh_region *)watch;

	/* The state pairs with omh_mark(), and is read last: an invalid watch loses its witness. */
	if (region && !atomic_load(&omh_settling) && !omh_has_witness(region) &&
	    omh_is_live(omh_ref_of(region)) && !omh_is_inherited(region))
		return 0;
	return check_slowly(region, (uintptr_t)addr, length);
}

bool omh_watch_is_shared(const struct omh_watch *watch)
{
	return omh_has_witness((const struct omh_region *)watch);
}

struct omh_watcher_signs omh_watcher_signs(const struct omh_watcher *watcher)
{
	return (struct omh_watcher_signs){ &watcher->set.doubts, &omh_settling };
}

int omh_watch_check(const struct omh_watch *watch)
{
	return omh_watch_check_part(watch, NULL, SIZE_MAX);
}

int omh_watcher_deliver(struct omh_watcher *watcher, omh_event_fn *fn)
{
	const int error = omh_set_check(__func__, watcher, OMH_SET_WATCHER);

	if (error || !fn)
		return error ? error : omh_error_null(__func__, "fn");
	omh_components_settle(0, SIZE_MAX);
	/* Pairs with mark_watch_if_met(). */
	for (uint64_t waited = 0;
	     atomic_load(&watcher->set.hooks_inside) && omh_wait_more(&waited);)
		;
	while (atomic_load(&watcher->set.stale) || atomic_load(&watcher->has_undelivered)) {
		struct omh_region *region;
		void *start = NULL, *arg = NULL;
		size_t length = 0;
		unsigned flags = 0;

		lock(watcher);
		region = watcher->set.lists[UNDELIVERED].first;
		if (region) {
			start = (void *)omh_region_start(region);
			length = omh_region_length(region);
			flags = (region->cause & ~(unsigned)OMH_EVENT_IN_ALLOCATOR) |
				OMH_EVENT_LATE;
			arg = omh_ref_of(region)->key;
			omh_region_move(&watcher->set, region, DELIVERED);
		}
		unlock(watcher);
		if (region)
			fn(start, length, flags, arg);
	}
	return 0;
}
