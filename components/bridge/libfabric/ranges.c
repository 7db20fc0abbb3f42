/*
 * A hash table of the ranges. Its chains change only under libfabric's lock, so a hit needs no
 * other. Nothing here calls malloc or free: a host's monitor may take that lock from inside either.
 */
#include "ranges.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "components/bridge/job/guard.h"
#include "misses.h"

/* Before 2.1 libfabric does not say when it evicts, so past this many the oldest range is swept. */
#define MAX_UNHEARD 65536
#define MAX_RANGES (4 * MAX_UNHEARD)
#define BUCKET_BITS 14
#define GUARD (omh_guards[OMH_RUNTIME_LIBFABRIC])

struct pages {
	uintptr_t start, end;
};

enum state {
	WATCHED,
	DUE, /* for the sweep */
	BEING_SWEPT,
	EMPTY, /* no entry relies on it */
	UNUSED,
	STATES
};

struct range {
	struct pages pages; /* small buffers in one page share a range */
	struct omh_watch *watch;
	struct range *next_in_bucket;
	uintptr_t first, last; /* the bytes of its entries: a sweep spares their neighbours */
	size_t entries;	       /* at most this many rely on it */
	enum state state;
	bool is_shared;
	TAILQ_ENTRY(range) link;
};

struct table {
	struct range *buckets[1 << BUCKET_BITS];
	TAILQ_HEAD(, range) lists[STATES];
	size_t count, ever_used;
	int64_t unreported_bytes;
	bool has_just_refused;
	struct omh_misses misses;
	struct range ranges[MAX_RANGES];
};

static struct table *table;
static struct {
	void (*notify)(const void *addr, size_t length);
	bool hears_of_drops, sweeps_alone;
} setup;
static uintptr_t page_mask;
/* The order is sweeping, libfabric's lock, then lock, which guards the lists and the states. */
static pthread_mutex_t sweeping = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end;

/* What omh_ranges_prepare leaves for omh_ranges_add: a watch, or why there is none. */
struct prepared {
	struct pages pages;
	struct omh_watch *watch;
	int error;
};
static OMH_TLS struct prepared prepared;
static OMH_TLS struct omh_miss miss;

static inline struct pages pages_of(const void *addr, size_t length)
{
	return (struct pages){ (uintptr_t)addr & ~page_mask,
			       ((uintptr_t)addr + length + page_mask) & ~page_mask };
}

static inline bool are_same(struct pages a, struct pages b)
{
	return a.start == b.start && a.end == b.end;
}

static inline size_t hash(struct pages pages)
{
	return (size_t)((uint64_t)(pages.start + 3 * pages.end) * 0x9e3779b97f4a7c15u >>
			(64 - BUCKET_BITS));
}

static inline struct range **link_to(struct pages pages)
{
	struct range **link = &table->buckets[hash(pages)];

	while (*link && !are_same((*link)->pages, pages))
		link = &(*link)->next_in_bucket;
	return link;
}

static void move(struct range *range, enum state state)
{
	TAILQ_REMOVE(&table->lists[range->state], range, link);
	range->state = state;
	TAILQ_INSERT_TAIL(&table->lists[state], range, link);
}

static void unwatch(struct range *range)
{
	if (!range->watch)
		return;
	omh_watch_remove(GUARD.watcher, range->watch);
	range->watch = NULL;
	GUARD.exceptions -= range->is_shared;
}

/* ---- The sweep ---- */

/* By address, because the range may have been forgotten, and watched anew, meanwhile. */
static void released(void *addr, size_t length, unsigned flags, void *arg)
{
	struct range *range;

	(void)flags, (void)arg;
	pthread_mutex_lock(&lock);
	range = *link_to(pages_of(addr, length));
	if (range && range->state == WATCHED && omh_watch_check(range->watch) != 0)
		move(range, DUE);
	pthread_mutex_unlock(&lock);
}

static void sweep_locked(void)
{
	struct range *range;

	omh_watcher_deliver(GUARD.watcher, released);
	pthread_mutex_lock(&lock);
	while ((range = TAILQ_FIRST(&table->lists[DUE]))) {
		move(range, BEING_SWEPT);
		pthread_mutex_unlock(&lock);
		setup.notify((const void *)range->first, range->last + 1 - range->first);
		pthread_mutex_lock(&lock);
		/* With no entry left, no hit can be reading it. */
		unwatch(range);
		move(range, EMPTY);
	}
	pthread_mutex_unlock(&lock);
}

void omh_ranges_sweep(void)
{
	pthread_mutex_lock(&sweeping);
	sweep_locked();
	pthread_mutex_unlock(&sweeping);
}

/* Too many watches overlap, mostly those of entries that have long gone. */
static void thin_out(struct pages crowded)
{
	pthread_mutex_lock(&lock);
	for (struct range *range = TAILQ_FIRST(&table->lists[WATCHED]), *next; range;
	     range = next) {
		next = TAILQ_NEXT(range, link);
		if (range->pages.start < crowded.end && crowded.start < range->pages.end)
			move(range, DUE);
	}
	pthread_mutex_unlock(&lock);
}

/* ---- A miss ---- */

static void discard_prepared(void *unused)
{
	(void)unused;
	omh_miss_end(&miss);
	if (prepared.watch)
		omh_watch_remove(GUARD.watcher, prepared.watch);
	prepared = (struct prepared){ 0 };
}

static void watch_now(const void *addr, size_t length)
{
	prepared.pages = pages_of(addr, length);
	prepared.error = omh_watch_add(GUARD.watcher, addr, length, NULL, &prepared.watch);
	if (prepared.error)
		prepared.watch = NULL;
	if (prepared.error == -ENOSPC)
		thin_out(prepared.pages);
}

void omh_ranges_prepare(const void *addr, size_t length)
{
	pthread_setspecific(thread_end, &prepared);
	discard_prepared(NULL);
	watch_now(addr, length);
	pthread_mutex_lock(&sweeping);
	if (!setup.sweeps_alone || omh_miss_begin(&table->misses, &miss))
		sweep_locked();
	pthread_mutex_unlock(&sweeping);
	if (prepared.error == -ENOSPC)
		watch_now(addr, length);
}

static void forget_empty_ranges(void)
{
	struct range *range;

	while ((range = TAILQ_FIRST(&table->lists[EMPTY]))) {
		*link_to(range->pages) = range->next_in_bucket;
		unwatch(range);
		move(range, UNUSED);
		table->count--;
	}
}

/* It takes the prepared watch. */
static struct range *new_range(struct range **link)
{
	struct range *range = TAILQ_FIRST(&table->lists[UNUSED]);

	if (!setup.hears_of_drops && table->count >= MAX_UNHEARD &&
	    !TAILQ_EMPTY(&table->lists[WATCHED]))
		move(TAILQ_FIRST(&table->lists[WATCHED]), DUE);
	if (range)
		TAILQ_REMOVE(&table->lists[UNUSED], range, link);
	else if (table->ever_used < MAX_RANGES)
		range = &table->ranges[table->ever_used++];
	else
		return NULL;
	*range = (struct range){ prepared.pages, prepared.watch, .first = UINTPTR_MAX };
	range->is_shared = omh_watch_is_shared(range->watch);
	GUARD.exceptions += range->is_shared;
	prepared.watch = NULL;
	TAILQ_INSERT_TAIL(&table->lists[WATCHED], range, link);
	table->count++;
	*link = range;
	return range;
}

static int add_entry(const void *addr, size_t length)
{
	const uintptr_t first = (uintptr_t)addr, last = first + length - 1;
	struct range **link = link_to(prepared.pages), *range = *link;

	if (omh_watch_check(prepared.watch) != 0)
		return -EAGAIN;
	if (!range && !(range = new_range(link)))
		return -ENOMEM;
	if (range->state == WATCHED && prepared.watch && omh_watch_check(range->watch) != 0)
		move(range, DUE);
	if (range->state != WATCHED)
		return -EAGAIN;
	range->entries++;
	range->first = first < range->first ? first : range->first;
	range->last = last > range->last ? last : range->last;
	return 0;
}

int omh_ranges_add(const void *addr, size_t length)
{
	struct omh_counts counts = { .misses = 1 };
	int error;

	if (!are_same(prepared.pages, pages_of(addr, length))) {
		discard_prepared(NULL);
		watch_now(addr, length);
	}
	pthread_mutex_lock(&lock);
	forget_empty_ranges();
	error = prepared.error ? prepared.error : add_entry(addr, length);
	pthread_mutex_unlock(&lock);
	discard_prepared(NULL);
	if (setup.hears_of_drops) {
		table->has_just_refused = error;
		counts.pinned_bytes = table->unreported_bytes + (error ? 0 : (int64_t)length);
		table->unreported_bytes = 0;
	}
	omh_guard_count(OMH_RUNTIME_LIBFABRIC, counts);
	return error;
}

/* ---- A hit, and the end of an entry ---- */

/* With its last entry gone there is nothing to sweep, and the next can be cached at once. */
static void drop_entry(struct range *range)
{
	pthread_mutex_lock(&lock);
	if (range->state < BEING_SWEPT && --range->entries == 0)
		move(range, EMPTY);
	pthread_mutex_unlock(&lock);
}

void omh_ranges_drop(const void *addr, size_t length)
{
	struct range *range = *link_to(pages_of(addr, length));

	/* libfabric also unsubscribes, at once, what it failed to subscribe. */
	if (setup.hears_of_drops && range && !table->has_just_refused) {
		table->unreported_bytes -= (int64_t)length;
		drop_entry(range);
	}
	table->has_just_refused = false;
}

static __attribute__((noinline, cold)) bool refuse(struct range *range)
{
	omh_guard_count_release(OMH_RUNTIME_LIBFABRIC);
	if (!range)
		return false;
	/* The loss of a shared page is found only by a hit. */
	pthread_mutex_lock(&lock);
	if (range->state == WATCHED)
		move(range, DUE);
	pthread_mutex_unlock(&lock);
	if (!setup.hears_of_drops)
		drop_entry(range);
	return false;
}

bool omh_ranges_valid(const void *addr, size_t length)
{
	if (!omh_guard_is_quiet(&GUARD)) {
		struct range *range = *link_to(pages_of(addr, length));

		if (!range || omh_watch_check(range->watch) != 0)
			return refuse(range);
	}
	omh_guard_count_hit(OMH_RUNTIME_LIBFABRIC);
	return true;
}

/* ---- Life cycle ---- */

int omh_ranges_open(void (*notify)(const void *addr, size_t length), uint32_t version)
{
	int error = omh_guard_open(OMH_RUNTIME_LIBFABRIC);

	if (error)
		return error;
	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (table == MAP_FAILED || pthread_key_create(&thread_end, discard_prepared) != 0) {
		if (table != MAP_FAILED)
			munmap(table, sizeof(*table));
		omh_guard_close(OMH_RUNTIME_LIBFABRIC);
		return omh_set_error(-ENOMEM, "out of memory");
	}
	for (enum state state = 0; state < STATES; state++)
		TAILQ_INIT(&table->lists[state]);
	page_mask = (uintptr_t)getpagesize() - 1;
	setup.notify = notify;
	setup.hears_of_drops = version >= OMH_FABRIC_UNSUBSCRIBES;
	setup.sweeps_alone = version >= OMH_FABRIC_RACES;
	return 0;
}

void omh_ranges_close(void)
{
	pthread_key_delete(thread_end);
	munmap(table, sizeof(*table));
	omh_guard_close(OMH_RUNTIME_LIBFABRIC);
}
