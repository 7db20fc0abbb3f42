/*
 * Stands between UCX and each hit in its cache. A region gets its watch before it is registered, so
 * a release that races with the miss is seen too.
 *
 * There are two ways to a hit. ucs_rcache_get is one: a stale region is invalidated there, and the
 * get made again. libucp's inlined hit is the other, and still calls ucs_pgtable_lookup: a stale
 * region is hidden there, which sends libucp on to ucs_rcache_get. While the guard is quiet, the
 * doors of those two let hits through by themselves.
 */
#include "hits.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "components/bridge/job/guard.h"
#include "watches.h"

#define GUARD (omh_guards[OMH_RUNTIME_UCX])

/* Reused but never freed, since hits on other caches walk the list with no lock. */
struct guard {
	void *_Atomic rcache; /* NULL while it guards none */
	struct guard *next;
	size_t trailer_offset;
	struct ucx_ops ours;
	const struct ucx_ops *theirs;
	struct omh_ucx_functions functions;
	bool is_old, is_inner, is_taken;
};

/* Ours, behind each region. With no watch, a region serves one get. */
struct trailer {
	struct omh_ucx_watch *watch;
};

/* Stands for the watch on a GPU's memory, which is left to UCX. */
static struct omh_ucx_watch device;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct guard *_Atomic guards;

static OMH_TLS const struct ucx_region *made; /* by this thread's latest get */
static OMH_TLS struct ucx_thread *this_thread;

/* The guard of the cache that is at inside, or whose page table is. */
static inline struct guard *guard_at(const void *inside)
{
	/* Both pair with the releases in take_guard() and omh_ucx_guard(). */
	struct guard *guard = atomic_load_explicit(&guards, memory_order_acquire);

	while (guard && (uintptr_t)inside - (uintptr_t)atomic_load_explicit(&guard->rcache,
									    memory_order_acquire) >=
				UCX_TABLE_REACH)
		guard = guard->next;
	return guard;
}

/* Also while the cache is being destroyed. */
static struct guard *guard_of(const void *rcache)
{
	return (void *)((uintptr_t)ucx_tail_of(rcache)->ops - offsetof(struct guard, ours));
}

static inline struct trailer *trailer_of(const struct guard *guard, struct ucx_region *region)
{
	return (void *)((char *)region + guard->trailer_offset);
}

/* ---- The cache's operations ---- */

static int64_t pinned_by(const struct guard *guard, const struct ucx_region *region)
{
	return guard->is_inner ? 0 : (int64_t)(region->end - region->start);
}

static void take_back_hits(struct ucx_thread *thread, const struct ucx_region *region)
{
	uint32_t *hits = &thread->tally->hits;

	*hits -= *hits && thread->get_is_counted;
	/* The inlined hit found a region that was too short for it. */
	*hits -= *hits && region->start <= thread->last_hit && thread->last_hit_end < region->end;
	thread->get_is_counted = false;
	thread->last_hit = 0;
}

static bool is_exception(const struct trailer *trailer)
{
	return !trailer->watch || trailer->watch->is_by_page;
}

static void watch(struct trailer *trailer, const struct ucx_region *region)
{
	const int error = omh_ucx_watch_take(region, &trailer->watch);

	if (error)
		trailer->watch = error == -ENODEV ? &device : NULL;
	if (is_exception(trailer))
		GUARD.exceptions++;
}

static void unwatch(struct trailer *trailer)
{
	if (is_exception(trailer))
		GUARD.exceptions--;
	if (trailer->watch && trailer->watch != &device)
		omh_ucx_watch_drop(trailer->watch);
	trailer->watch = NULL;
}

static ucx_status mem_reg(void *context, void *rcache, void *arg, struct ucx_region *region,
			  uint16_t flags)
{
	const struct guard *guard = guard_of(rcache);
	ucx_status status;

	if (this_thread)
		take_back_hits(this_thread, region);
	watch(trailer_of(guard, region), region);
	status = guard->theirs->mem_reg(context, rcache, arg, region, flags);
	if (status != UCX_OK) {
		unwatch(trailer_of(guard, region));
		return status;
	}
	made = region;
	omh_guard_count(
		OMH_RUNTIME_UCX,
		(struct omh_counts){ .misses = 1, .pinned_bytes = pinned_by(guard, region) });
	return UCX_OK;
}

static void mem_dereg(void *context, void *rcache, struct ucx_region *region)
{
	const struct guard *guard = guard_of(rcache);

	omh_report_counts(OMH_RUNTIME_UCX,
			  &(struct omh_counts){ .pinned_bytes = -pinned_by(guard, region) });
	guard->theirs->mem_dereg(context, rcache, region);
	unwatch(trailer_of(guard, region));
}

static void third_operation(void *context, void *rcache, void *a, void *b, size_t c)
{
	guard_of(rcache)->theirs->others[0](context, rcache, a, b, c);
}

static void fourth_operation(void *context, void *rcache, void *a, void *b, size_t c)
{
	guard_of(rcache)->theirs->others[1](context, rcache, a, b, c);
}

/* ---- Hits ---- */

static void know(struct ucx_thread *thread)
{
	thread->guard = &GUARD;
	thread->tally = &omh_guard_tallies[OMH_RUNTIME_UCX];
	this_thread = thread;
}

static bool is_fresh(const struct trailer *trailer, const void *addr, size_t length)
{
	return trailer->watch == &device ||
	       (trailer->watch && omh_watch_check_part(trailer->watch->watch, addr, length) == 0);
}

static struct ucx_region *found(const void *table, uintptr_t address, struct ucx_region *region,
				struct ucx_thread *thread)
{
	const struct guard *guard = guard_at(table);

	if (!guard)
		return region;
	know(thread);
	thread->table = table;
	/* Only the get knows the length, and so which pages of shared memory to check. */
	if (is_exception(trailer_of(guard, region)) ||
	    !is_fresh(trailer_of(guard, region), (const void *)address, 1))
		return NULL;
	thread->last_hit = address;
	thread->last_hit_end = region->end;
	omh_guard_count_hit(OMH_RUNTIME_UCX);
	return region;
}

static void do_nothing(void *arg)
{
	(void)arg;
}

static void refuse(const struct guard *guard, void *rcache, struct ucx_region *region)
{
	if (trailer_of(guard, region)->watch)
		omh_guard_count_release(OMH_RUNTIME_UCX);
	guard->functions.invalidate(rcache, region, do_nothing, NULL);
	guard->functions.put(rcache, region);
}

static ucx_status get(void *rcache, void *addr, size_t length, void *a, void *b, void *c, void *d,
		      struct ucx_thread *thread)
{
	const struct guard *guard = guard_at(rcache);
	ucx_get_fn *const next = thread->next_get;
	struct ucx_region *const *region;

	if (!guard)
		return next(rcache, addr, length, a, b, c, d, NULL);
	region = guard->is_old ? c : d;
	know(thread);
	thread->rcache = rcache;
	thread->get_is_counted = true;
	omh_guard_count_hit(OMH_RUNTIME_UCX);
	for (;;) {
		ucx_status status;

		made = NULL;
		status = next(rcache, addr, length, a, b, c, d, NULL);
		if (status != UCX_OK || *region == made ||
		    is_fresh(trailer_of(guard, *region), addr, length))
			return status;
		refuse(guard, rcache, *region);
	}
}

/* ---- Life cycle ---- */

static struct guard *take_guard(void)
{
	struct guard *guard;

	pthread_mutex_lock(&lock);
	for (guard = guards; guard && guard->is_taken; guard = guard->next)
		;
	if (!guard && (guard = calloc(1, sizeof(*guard)))) {
		guard->next = guards;
		/* Pairs with guard_at(). */
		atomic_store_explicit(&guards, guard, memory_order_release);
	}
	if (guard)
		guard->is_taken = true;
	pthread_mutex_unlock(&lock);
	return guard;
}

int omh_ucx_guard(void *rcache, const struct omh_ucx_functions *functions, bool is_inner)
{
	struct ucx_params *params = rcache;
	struct ucx_params_tail *tail = ucx_tail_of(params);
	struct guard *guard = take_guard();

	if (!guard)
		return omh_set_error(-ENOMEM, "out of memory");
	guard->trailer_offset = (params->region_size + sizeof(void *) - 1) & -sizeof(void *);
	guard->is_old = ucx_is_old(params);
	guard->ours = (struct ucx_ops){ mem_reg, mem_dereg, { third_operation, fourth_operation } };
	guard->theirs = tail->ops;
	guard->functions = *functions;
	guard->is_inner = is_inner;
	params->region_size = guard->trailer_offset + sizeof(struct trailer);
	tail->ops = &guard->ours;
	/* Pairs with guard_at(). */
	atomic_store_explicit(&guard->rcache, rcache, memory_order_release);
	return 0;
}

static void destroy(void *rcache, ucx_destroy_fn *next)
{
	struct guard *guard = guard_at(rcache);

	/* First, since another thread may reuse the address as soon as it is freed. */
	if (guard)
		guard->rcache = NULL;
	next(rcache);
	if (!guard)
		return;
	omh_guard_count(OMH_RUNTIME_UCX, (struct omh_counts){ 0 });
	pthread_mutex_lock(&lock);
	guard->is_taken = false;
	pthread_mutex_unlock(&lock);
}

void omh_ucx_set_handlers(struct ucx_handlers *handlers)
{
	handlers->destroy = destroy;
	handlers->get = get;
	handlers->found = found;
}
