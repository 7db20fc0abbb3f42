/* A search tree of the newest watch on each range of pages. See watches.h. */
#include "watches.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "components/bridge/job/guard.h"

#define WATCHER (omh_guards[OMH_RUNTIME_UCX].watcher)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

int omh_ucx_watches_open(void)
{
	static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
	int error;

	pthread_mutex_lock(&opening);
	error = WATCHER ? 0 : omh_guard_open(OMH_RUNTIME_UCX);
	pthread_mutex_unlock(&opening);
	return error;
}

static int compare(const void *left, const void *right)
{
	const struct omh_ucx_watch *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->end > b->end) - (a->end < b->end);
}

static void unlist(struct omh_ucx_watch *shared)
{
	if (shared->is_listed)
		tdelete(shared, &tree, compare);
	shared->is_listed = false;
}

static struct omh_ucx_watch *join(const struct omh_ucx_watch *pages)
{
	struct omh_ucx_watch *const *node, *shared;

	pthread_mutex_lock(&lock);
	node = tfind(pages, &tree, compare);
	shared = node ? *node : NULL;
	if (shared && omh_watch_check(shared->watch) != 0) {
		unlist(shared);
		shared = NULL;
	}
	if (shared)
		shared->users++;
	pthread_mutex_unlock(&lock);
	return shared;
}

/* If another thread was first, or memory is short, the watch serves one region. */
static void offer(struct omh_ucx_watch *shared)
{
	struct omh_ucx_watch *const *node;

	pthread_mutex_lock(&lock);
	node = tsearch(shared, &tree, compare);
	shared->is_listed = node && *node == shared;
	pthread_mutex_unlock(&lock);
}

int omh_ucx_watch_take(const struct ucx_region *region, struct omh_ucx_watch **taken)
{
	const uintptr_t mask = (uintptr_t)getpagesize() - 1;
	struct omh_ucx_watch pages = { .start = region->start & ~mask,
				       .end = (region->end + mask) & ~mask,
				       .users = 1 };
	int error;

	*taken = join(&pages);
	if (*taken)
		return 0;
	error = omh_watch_add(WATCHER, (const void *)region->start, region->end - region->start,
			      NULL, &pages.watch);
	if (error)
		return error;
	*taken = malloc(sizeof(pages));
	if (!*taken) {
		omh_watch_remove(WATCHER, pages.watch);
		return -ENOMEM;
	}
	pages.is_by_page = omh_watch_is_shared(pages.watch);
	**taken = pages;
	offer(*taken);
	return 0;
}

void omh_ucx_watch_drop(struct omh_ucx_watch *shared)
{
	bool is_last;

	pthread_mutex_lock(&lock);
	is_last = --shared->users == 0;
	if (is_last)
		unlist(shared);
	pthread_mutex_unlock(&lock);
	if (is_last) {
		omh_watch_remove(WATCHER, shared->watch);
		free(shared);
	}
}
