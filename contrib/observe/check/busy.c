/*
 * The buffers that requests and windows are using, hashed by handle. Every free asks about them, so
 * a count of buffers for each page, hashed too, lets most pass without the lock.
 */
#include <stdatomic.h>

#include "checker.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "private.h"

#define BUFFERS 65536
#define GRANULE ((size_t)1 << OMH_GRANULE_BITS)
#define GRANULES 65536
#define REPORTED_AT_ONCE 8

static struct busy {
	struct busy *next; /* in its bucket, or spare */
	struct use use;	   /* empty once it has ended or has been reported */
	enum mpi_until until;
	uintptr_t handle, window;
} pool[BUFFERS], *buckets[MPI_HANDLE_BUCKETS], *spare;
static size_t pool_used, requests_on_windows;
static _Atomic size_t total;
static _Atomic uint32_t users[GRANULES];

static size_t granules(uintptr_t start, uintptr_t end)
{
	const size_t count = ((end - 1) >> OMH_GRANULE_BITS) - (start >> OMH_GRANULE_BITS) + 1;

	return start == end ? 0 : count < GRANULES ? count : GRANULES;
}

static _Atomic uint32_t *users_of(uintptr_t start, size_t granule)
{
	return &users[((start >> OMH_GRANULE_BITS) + granule) % GRANULES];
}

/* Under the lock, so a load and a store will do. */
static void count_users(const struct use *use, int change)
{
	for (size_t i = granules(use->start, use->end); i--;) {
		_Atomic uint32_t *count = users_of(use->start, i);

		atomic_store_explicit(
			count, atomic_load_explicit(count, memory_order_relaxed) + (uint32_t)change,
			memory_order_relaxed);
	}
}

static void empty(struct busy *busy)
{
	count_users(&busy->use, -1);
	busy->use.end = busy->use.start;
}

void busy_add(const struct mpi_call *call, const struct use *use)
{
	struct busy **bucket = &buckets[mpi_handle_bucket(call->handle)], *busy;

	if (!checker_lock())
		return;
	busy = *bucket;
	/* An epoch may hold millions of accesses from one buffer, or along one. */
	if (busy && call->until == UNTIL_FLUSH && busy->until == UNTIL_FLUSH &&
	    busy->handle == call->handle && busy->use.site == use->site &&
	    busy->use.start <= use->start && use->start <= busy->use.end &&
	    busy->use.start < busy->use.end &&
	    use->end - busy->use.start < GRANULE * GRANULES / 2) {
		const uintptr_t counted = ((busy->use.end - 1) | (GRANULE - 1)) + 1;

		if (use->end > counted)
			count_users(&(struct use){ .start = counted, .end = use->end }, 1);
		if (use->end > busy->use.end)
			busy->use.end = use->end;
	} else if ((busy = spare ? spare : pool_used < BUFFERS ? &pool[pool_used++] : NULL)) {
		spare = spare ? spare->next : NULL;
		*busy = (struct busy){ *bucket, *use, call->until, call->handle, call->window };
		*bucket = busy;
		count_users(use, 1);
		requests_on_windows += call->until == UNTIL_COMPLETE && call->window;
		total++;
	} else {
		checker_fall_short("more than 65,536 buffers were in use at once");
	}
	checker_unlock();
}

bool busy_any(void)
{
	return atomic_load_explicit(&total, memory_order_relaxed);
}

void busy_end(enum mpi_until until, uintptr_t handle, uintptr_t start)
{
	if (!busy_any() || !checker_lock())
		return;
	for (struct busy **link = &buckets[mpi_handle_bucket(handle)], *busy; (busy = *link);) {
		if (busy->handle != handle || busy->until != until ||
		    (start && busy->use.start != start)) {
			link = &busy->next;
			continue;
		}
		empty(busy);
		requests_on_windows -= until == UNTIL_COMPLETE && busy->window;
		*link = busy->next;
		busy->next = spare;
		spare = busy;
		total--;
	}
	/* A flush also completes MPI_Rput and its kin, although their requests live on. */
	for (size_t i = 0; until == UNTIL_FLUSH && requests_on_windows && i < pool_used; i++)
		if (pool[i].until == UNTIL_COMPLETE && pool[i].window == handle)
			empty(&pool[i]);
	/* Keeps the scans short after a burst. */
	if (!total) {
		pool_used = 0;
		spare = NULL;
	}
	checker_unlock();
}

void busy_end_all(void)
{
	if (!checker_lock())
		return;
	for (size_t i = 0; i < pool_used; i++)
		empty(&pool[i]);
	checker_unlock();
}

/* Each buffer is reported once, so that a free is not reported again as its munmap. */
static size_t take_overlapping(uintptr_t start, uintptr_t end, struct use *found)
{
	size_t count = 0, granule = busy_any() ? granules(start, end) : 0;

	while (granule && !atomic_load_explicit(users_of(start, granule - 1), memory_order_relaxed))
		granule--;
	if (!granule || !checker_lock())
		return 0;
	for (struct busy *busy = pool; busy < pool + pool_used; busy++) {
		if (busy->use.start >= end || busy->use.end <= start ||
		    busy->use.start == busy->use.end)
			continue;
		/* Pieces of one call's buffer are one finding. */
		if (count < REPORTED_AT_ONCE && (!count || found[count - 1].site != busy->use.site))
			found[count++] = busy->use;
		empty(busy);
	}
	checker_unlock();
	return count;
}

void busy_released(uintptr_t start, uintptr_t end, const char *allocator_call)
{
	struct use found[REPORTED_AT_ONCE];
	size_t count = take_overlapping(start, end, found);

	if (count) {
		struct release release = { .start = start, .end = end, .route = allocator_call };

		route_describe(&release, allocator_call ? OMH_EVENT_MALLOC : 0);
		while (count--)
			finding_add(CHECK_IN_USE, &found[count], &release);
	}
}

void busy_released_as(const struct release *release)
{
	struct use found[REPORTED_AT_ONCE];

	for (size_t count = take_overlapping(release->start, release->end, found); count--;)
		finding_add(CHECK_IN_USE, &found[count], release);
}
