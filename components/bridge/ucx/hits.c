/*
 * Stands between UCX and each hit in its cache. A region gets its watch before it is registered, so
 * a release that races with the miss is seen too.
 *
 * There are two ways to a hit. ucs_rcache_get is one: a stale region is invalidated there, and the
 * get made again. libucp's inlined hit is the other, and still calls ucs_pgtable_lookup: a stale
 * region is hidden there, which sends libucp on to ucs_rcache_get.
 */
#include "hits.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "components/bridge/job/guard.h"
#include "ucx.h"
#include "watches.h"

#define SLOW __attribute__((noinline, cold))

/* Reused but never freed, since hits on other caches walk the list with no lock. */
struct guard {
	void *_Atomic rcache; /* NULL while it guards none */
	struct guard *next;
	size_t trailer_offset;
	size_t region_word; /* which of a get's words says where the region goes */
	struct ucx_ops ours;
	const struct ucx_ops *theirs;
	struct omh_ucx_functions functions;
	bool is_inner, is_taken;
};

/* Ours, behind each region. UCX zeroes it. With no watch, a region serves one get. */
struct trailer {
	struct omh_watch *watch; /* that of shared, a load nearer */
	enum kind {
		UNPROVED,
		WATCHED,
		WATCHED_BY_PAGE, /* a check takes time for each page */
		DEVICE,		 /* a GPU's memory, which is left to UCX */
	} kind;
	struct omh_ucx_watch *shared;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct guard *_Atomic guards;

static OMH_TLS struct {
	const void *getting;		  /* the cache whose ucs_rcache_get this thread is in */
	const struct ucx_region *made;	  /* by that get */
	uintptr_t last_hit, last_hit_end; /* of the inlined kind */
} thread;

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

static ucx_status mem_reg(void *context, void *rcache, void *arg, struct ucx_region *region,
			  uint16_t flags)
{
	const struct guard *guard = guard_of(rcache);
	struct omh_ucx_watch *shared;
	const int error = omh_ucx_watch_take(region, &shared);
	const ucx_status status = guard->theirs->mem_reg(context, rcache, arg, region, flags);

	if (status != UCX_OK) {
		if (!error)
			omh_ucx_watch_drop(shared);
		return status;
	}
	if (!error)
		*trailer_of(guard, region) = (struct trailer){
			shared->watch,
			omh_watch_is_shared(shared->watch) ? WATCHED_BY_PAGE : WATCHED, shared
		};
	else if (error == -ENODEV)
		trailer_of(guard, region)->kind = DEVICE;
	thread.made = region;
	omh_guard_count(
		OMH_RUNTIME_UCX,
		(struct omh_counts){ .misses = 1, .pinned_bytes = pinned_by(guard, region) });
	return UCX_OK;
}

static void mem_dereg(void *context, void *rcache, struct ucx_region *region)
{
	const struct guard *guard = guard_of(rcache);
	struct omh_ucx_watch *shared = trailer_of(guard, region)->shared;

	omh_guard_count(OMH_RUNTIME_UCX,
			(struct omh_counts){ .pinned_bytes = -pinned_by(guard, region) });
	guard->theirs->mem_dereg(context, rcache, region);
	if (shared)
		omh_ucx_watch_drop(shared);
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

struct ucx_region *omh_bridge_ucx_found(const void *table, uintptr_t address,
					struct ucx_region *region)
{
	const struct trailer *trailer;
	const struct guard *guard;

	/* The get checks what it is given. */
	if ((uintptr_t)table - (uintptr_t)thread.getting < UCX_TABLE_REACH)
		return region;
	guard = guard_at(table);
	if (!guard)
		return region;
	trailer = trailer_of(guard, region);
	/* The get knows the length, and so which pages to check. */
	if (trailer->kind == WATCHED ? omh_watch_check(trailer->watch) != 0
				     : trailer->kind != DEVICE)
		return NULL;
	thread.last_hit = address;
	thread.last_hit_end = region->end;
	omh_guard_count_hit(OMH_RUNTIME_UCX);
	return region;
}

/* The inlined hit has just found a region that was too short for it. */
static SLOW void take_back_hit(void)
{
	struct omh_guard_tally *tally = &omh_guard_tallies[OMH_RUNTIME_UCX];

	tally->hits -= tally->hits != 0;
	thread.last_hit = 0;
}

static void do_nothing(void *arg)
{
	(void)arg;
}

static SLOW void refuse(const struct guard *guard, void *rcache, struct ucx_region *region)
{
	if (trailer_of(guard, region)->watch)
		omh_guard_count_release(OMH_RUNTIME_UCX);
	guard->functions.invalidate(rcache, region, do_nothing, NULL);
	guard->functions.put(rcache, region);
}

static inline bool is_fresh(const struct trailer *trailer, const struct ucx_get *call)
{
	return trailer->watch ? omh_watch_check_part(trailer->watch, call->addr, call->length) == 0
			      : trailer->kind == DEVICE;
}

ucx_status omh_bridge_ucx_get(ucx_get_fn *next, const struct ucx_get *call)
{
	const struct guard *guard = guard_at(call->rcache);
	const void *const outer = thread.getting;
	ucx_status status;

	if (!guard)
		return ucx_call_get(next, call);
	if ((uintptr_t)call->addr == thread.last_hit &&
	    call->length > thread.last_hit_end - thread.last_hit)
		take_back_hit();
	thread.getting = call->rcache;
	for (;;) {
		struct ucx_region *region;

		thread.made = NULL;
		status = ucx_call_get(next, call);
		if (status != UCX_OK)
			break;
		region = *(struct ucx_region **)call->words[guard->region_word];
		if (region == thread.made)
			break;
		if (is_fresh(trailer_of(guard, region), call)) {
			omh_guard_count_hit(OMH_RUNTIME_UCX);
			break;
		}
		refuse(guard, call->rcache, region);
	}
	thread.getting = outer;
	return status;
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
	guard->region_word = ucx_is_old(params) ? 2 : 3;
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

void omh_bridge_ucx_destroy(ucx_destroy_fn *next, void *rcache)
{
	struct guard *guard = guard_at(rcache);

	/* First, since another thread may reuse the address as soon as it is freed. */
	if (guard)
		guard->rcache = NULL;
	next(rcache);
	if (!guard)
		return;
	pthread_mutex_lock(&lock);
	guard->is_taken = false;
	pthread_mutex_unlock(&lock);
}
