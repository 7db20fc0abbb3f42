/* The watched ranges of libfabric_ranges.h, in a search tree and in order of age. */
#include "libfabric_ranges.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

/* libfabric 1.x does not say when it evicts, so past this many the oldest range is retired. */
#define MAX_RANGES 65536

struct range {
	uintptr_t start, end;
	struct omh_watch *watch; /* NULL once it is retiring */
	size_t entries;		 /* at most this many rely on it */
	TAILQ_ENTRY(range) link;
};
TAILQ_HEAD(range_list, range);

_Atomic uint64_t omh_ranges_released;

/* No hook takes this lock, so it may be held across malloc. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_list watched = TAILQ_HEAD_INITIALIZER(watched);
static struct range_list retiring = TAILQ_HEAD_INITIALIZER(retiring);
static void *tree;
static size_t count;
static struct omh_watcher *watcher;
static uintptr_t page_mask;

static int compare(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->end > b->end) - (a->end < b->end);
}

/* Small buffers in one page share a watch. */
static struct range pages_of(const void *addr, size_t length)
{
	return (struct range){ .start = (uintptr_t)addr & ~page_mask,
			       .end = ((uintptr_t)addr + length + page_mask) & ~page_mask };
}

static struct range *find(const void *addr, size_t length)
{
	struct range key = pages_of(addr, length);
	struct range **node = tfind(&key, &tree, compare);

	return node ? *node : NULL;
}

static bool is_fresh(const struct range *range)
{
	return range->watch && omh_watch_check(range->watch) == 0;
}

static void start_retiring(struct range *range)
{
	if (!is_fresh(range))
		atomic_fetch_add_explicit(&omh_ranges_released, 1, memory_order_relaxed);
	omh_watch_remove(watcher, range->watch);
	range->watch = NULL;
	TAILQ_REMOVE(&watched, range, link);
	TAILQ_INSERT_TAIL(&retiring, range, link);
}

static void forget(struct range *range)
{
	TAILQ_REMOVE(&retiring, range, link);
	tdelete(range, &tree, compare);
	count--;
	free(range);
}

/* Too many watches overlap, mostly those of entries that have long gone. */
static void thin_out(const struct range *crowded)
{
	for (struct range *range = TAILQ_FIRST(&watched), *next; range; range = next) {
		next = TAILQ_NEXT(range, link);
		if (range->start < crowded->end && crowded->start < range->end)
			start_retiring(range);
	}
}

static int watch(const void *addr, size_t length)
{
	/* As many again may be waiting for the notifier. */
	struct range *range = count < 2 * MAX_RANGES ? malloc(sizeof(*range)) : NULL;
	int error;

	if (!range)
		return -ENOMEM;
	if (count >= MAX_RANGES && !TAILQ_EMPTY(&watched))
		start_retiring(TAILQ_FIRST(&watched));
	*range = pages_of(addr, length);
	range->entries = 1;
	error = omh_watch_add(watcher, addr, length, NULL, &range->watch);
	if (error == -ENOSPC) {
		thin_out(range);
		error = omh_watch_add(watcher, addr, length, NULL, &range->watch);
	}
	if (!error && !tsearch(range, &tree, compare)) {
		omh_watch_remove(watcher, range->watch);
		error = -ENOMEM;
	}
	if (error) {
		free(range);
		return error;
	}
	TAILQ_INSERT_TAIL(&watched, range, link);
	count++;
	return 0;
}

int omh_ranges_add(const void *addr, size_t length)
{
	struct range *range;
	int error = 0;

	pthread_mutex_lock(&lock);
	range = find(addr, length);
	if (!range)
		error = watch(addr, length);
	else if (is_fresh(range))
		range->entries++;
	else
		error = -EAGAIN;
	pthread_mutex_unlock(&lock);
	return error;
}

bool omh_ranges_valid(const void *addr, size_t length)
{
	struct range *range;
	bool valid;

	pthread_mutex_lock(&lock);
	range = find(addr, length);
	valid = range && is_fresh(range);
	/* With its last entry gone there is nobody to notify, and the next can be cached at once.
	 */
	if (!valid && range && range->watch && --range->entries == 0) {
		start_retiring(range);
		forget(range);
	}
	pthread_mutex_unlock(&lock);
	return valid;
}

/* By address, because the watch may have been removed, and the range watched anew, meanwhile. */
static void released(void *addr, size_t length, unsigned flags, void *arg)
{
	struct range *range;

	(void)flags, (void)arg;
	pthread_mutex_lock(&lock);
	range = find(addr, length);
	if (range && range->watch && !is_fresh(range))
		start_retiring(range);
	pthread_mutex_unlock(&lock);
}

void omh_ranges_retire(void (*notify)(const void *addr, size_t length))
{
	struct range *range;

	omh_watcher_deliver(watcher, released);
	pthread_mutex_lock(&lock);
	while ((range = TAILQ_FIRST(&retiring))) {
		pthread_mutex_unlock(&lock);
		notify((void *)range->start, range->end - range->start);
		pthread_mutex_lock(&lock);
		forget(range);
	}
	pthread_mutex_unlock(&lock);
}

int omh_ranges_open(void)
{
	page_mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
	return omh_watcher_create(&watcher);
}

void omh_ranges_close(void)
{
	omh_watcher_destroy(watcher);
	tdestroy(tree, free);
	tree = NULL;
	count = 0;
	TAILQ_INIT(&watched);
	TAILQ_INIT(&retiring);
}
