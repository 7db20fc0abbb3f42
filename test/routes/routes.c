/*
 * Every route against the cache that the OMH_* variables set up:
 *
 *	routes [--late] [PART | ^PART]...
 *
 * runs the rows whose "group: label" contains any PART, and no ^PART. --late accepts events that
 * come after the pages have gone, for components that can do no better.
 * It needs only contrib/routes and the core: without -DROUTES_WITH_URING it asserts
 * invalidation.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "contrib/routes/routes.h"

static struct route_start start;
static bool late, can_share;

static bool is_chosen(const char *title, char **parts)
{
	bool any = false, found = false;

	for (; *parts; parts++) {
		if (**parts != '^') {
			any = true;
			found |= strstr(title, *parts) != NULL;
		} else if (strstr(title, *parts + 1)) {
			return false;
		}
	}
	return found || !any;
}

/* NULL, or the promise that the verdict breaks. plain is the same route with no library. */
static const char *fault_in(const struct route *route, const struct route_verdict *verdict,
			    const struct route_verdict *plain, bool listening)
{
	const bool blinds = route->way == ROUTE_BY_JIT || route->flags & ROUTE_BLINDS;
	const bool guarded = blinds || start.level != OMH_LEVEL_CLEAR;
	const bool declined = route->flags & ROUTE_FILE || (guarded && !start.can_guard) ||
			      (route->flags & ROUTE_SHARED && !can_share);
	const bool is_hooked = route->way < ROUTE_BY_KERNEL ||
			       (route->way == ROUTE_BY_KERNEL && start.has_patcher &&
				!(route->flags & ROUTE_NO_CALL));

	if (verdict->outcome == ROUTE_BROKEN || verdict->outcome == ROUTE_ABSENT)
		return verdict->why;
	if (verdict->result != plain->result || verdict->error != plain->error)
		return "the call's result or errno changed";
	if (!route_is_promised(route, start.has_patcher))
		return NULL;
	if (verdict->outcome == ROUTE_STALE)
		return "the cache served the old pages";
	if (verdict->outcome == ROUTE_MISSED)
		return "the region was not invalidated";
#ifdef NEEDS_SYMBOLS
	/* With no patcher, what libc maps for itself is declined, or else seen late by uffd. */
	if (!strcmp(route->group, "Loader and threads"))
		return NULL;
#endif
	if (verdict->outcome == ROUTE_UNCACHED && !declined)
		return "the buffer was not cached, so the row proves nothing";
	if (verdict->outcome == ROUTE_DROPPED && declined)
		return "it was cached, though no hit could be proved fresh";
	if (plain->goes_stale && !verdict->goes_stale)
		return "the route no longer replaces the pages";
	if (!listening || (verdict->outcome == ROUTE_UNCACHED && (late || !is_hooked)))
		return NULL;
	if (!verdict->heard_all)
		return "the subscriber was not told of every page";
	if (!verdict->heard_first && !late && is_hooked)
		return "the subscriber was not told before the pages went";
	return NULL;
}

enum result {
	PASSED,
	SKIPPED,
	FAILED,
	RESULTS
};

static enum result run(const struct route *route, const char *title)
{
	struct route_verdict plain, verdict;

	route_try(route, &(struct route_subject){ 0 }, &plain);
	if (plain.outcome == ROUTE_ABSENT || plain.outcome == ROUTE_BROKEN) {
		bool absent = plain.outcome == ROUTE_ABSENT;

		printf("%s %s: %s\n", absent ? "skip" : "FAIL", title, plain.why);
		return absent ? SKIPPED : FAILED;
	}
	/* Hooks take another path when somebody subscribes. */
	for (int listening = 0; listening < 2; listening++) {
		const struct route_subject ours = route_our_cache(listening);

		route_try(route, &ours, &verdict);
		const char *fault = fault_in(route, &verdict, &plain, listening);

		if (fault) {
			printf("FAIL %s, %s a subscriber: %s\n", title,
			       listening ? "with" : "without", fault);
			return FAILED;
		}
	}
	printf("ok   %s: %s%s; %s\n", title, route_outcome_name(verdict.outcome),
	       route_is_promised(route, start.has_patcher) ? "" : ", and not promised",
	       plain.goes_stale ? "a deaf cache goes stale"
	       : plain.pinned	? "pins stay fresh on this kernel"
				: "mock registrar");
	return PASSED;
}

static int can_cache(void)
{
	if (omh_init()) {
		puts(omh_last_error());
		return 1;
	}
	/* If not, the library says why to the first who wants it. */
	omh_watcher_create(&(struct omh_watcher *){ NULL });
	return omh_support() & OMH_SUPPORT_RELEASE ? 0 : 77;
}

/* qemu-user refuses the second mapping that shared pages need. */
static bool maps_twice(void)
{
	const size_t page = (size_t)getpagesize();
	void *first = mmap(NULL, page, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	void *second = mremap(first, 0, page, MREMAP_MAYMOVE);

	munmap(first, page);
	return !munmap(second, page);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--can-cache"))
		return can_cache();

	setvbuf(stdout, NULL, _IOLBF, 0);
	const char *why_mock = route_pins_open();
	unsigned counts[RESULTS] = { 0 };
	const struct route *route;

	route_pins_close();
	if (why_mock)
		printf("SKIP: the staleness checks, so only invalidation is asserted: %s\n",
		       why_mock);
	late = argc > 1 && !strcmp(argv[1], "--late");
	start = route_start();
	can_share = maps_twice();
	for (size_t i = 0; (route = route_at(i)); i++) {
		char label[ROUTE_LABEL_SIZE], title[2 * ROUTE_LABEL_SIZE];

		snprintf(title, sizeof(title), "%s: %s", route->group, route_label(route, label));
		if (is_chosen(title, argv + 1 + late))
			counts[run(route, title)]++;
	}
	printf("%u passed, %u skipped, %u failed\n", counts[PASSED], counts[SKIPPED],
	       counts[FAILED]);
	return counts[FAILED] ? 1 : counts[PASSED] ? 0 : 77;
}
