/* Every release route against the components that OMH_MEMORY names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/routes/routes.h"

static struct {
	bool patcher, interpose, ptmalloc, uffd;
} named;

/* Block events do not count: the pages must have an event of their own. */
static void on_release(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)arg;
	if (!(flags & (OMH_EVENT_MALLOC | OMH_EVENT_SUPPORT_LOST)))
		route_heard(addr, length, flags & OMH_EVENT_LATE);
}

static const char *start(const void *names)
{
	struct omh_component_info info = { .size = sizeof(info) };
	const char *why = route_our_cache(false).start(NULL);

	for (size_t i = 0; !why && !omh_component_read(i, &info); i++)
		if (!info.active && strstr(names, info.name))
			why = info.reason;
	if (!why && getenv("SUITE_LISTENS") && omh_release_subscribe(on_release, NULL))
		why = omh_last_error();
	return why;
}

static bool is_in(const struct route *route, const char *group)
{
	return !strcmp(route->group, group);
}

static bool is_reported_before(const struct route *route)
{
	return route->way < ROUTE_BY_KERNEL &&
	       (named.patcher || (named.interpose && is_in(route, "Calls")) ||
		(named.ptmalloc && !named.uffd && is_in(route, "Allocator")));
}

/* NULL, or what is wrong. */
static const char *judge(const struct route *route, const struct route_verdict *verdict,
			 bool listening)
{
	const bool before = is_reported_before(route);
	const bool caches = named.patcher || named.uffd || (named.interpose && named.ptmalloc);
	const bool sees = before || (named.uffd && !(route->flags & ROUTE_SILENT));

	if (verdict->outcome == ROUTE_BROKEN)
		return verdict->why;
	if (!caches && verdict->outcome != ROUTE_UNCACHED)
		return "it was cached, though these components see too little";
	if (!sees && (named.uffd || route->way >= ROUTE_BY_KERNEL))
		return NULL; /* outside every promise */
	if (verdict->outcome == ROUTE_STALE || verdict->outcome == ROUTE_MISSED)
		return "the cache kept it";
	/* uffd declines shared pages, and the symbols what libc maps for itself. */
	if (caches && sees && !(route->flags & ROUTE_FILE) &&
	    !((named.uffd || !named.patcher) && route->flags & ROUTE_SHARED) &&
	    verdict->outcome != ROUTE_DROPPED)
		return "it was never cached";
	if (listening && (before || verdict->outcome == ROUTE_DROPPED) && !verdict->heard_all)
		return "a released page was not reported";
	if (listening && before && !verdict->heard_first)
		return "it was reported after the pages had gone";
	return NULL;
}

int main(void)
{
	const char *names = getenv("OMH_MEMORY");
	const bool listening = getenv("SUITE_LISTENS");
	struct route_subject subject = route_our_cache(listening);
	unsigned outcomes[ROUTE_BROKEN + 1] = { 0 }, failures = 0, pinned = 0;
	const struct route *route;

	if (!names) {
		fputs("suite: OMH_MEMORY must name the components\n", stderr);
		return 2;
	}
	named.patcher = strstr(names, "patcher");
	named.interpose = strstr(names, "interpose");
	named.ptmalloc = strstr(names, "ptmalloc");
	named.uffd = strstr(names, "uffd");
	subject.start = start;
	subject.arg = names;
	for (size_t i = 0; (route = route_at(i)); i++) {
		struct route_verdict verdict;
		char label[ROUTE_LABEL_SIZE];
		const char *fault;

		route_try(route, &subject, &verdict);
		outcomes[verdict.outcome]++;
		pinned += verdict.goes_stale;
		if (verdict.outcome == ROUTE_ABSENT) {
			printf("  not run: %s: %s\n", route_label(route, label), verdict.why);
		} else if ((fault = judge(route, &verdict, listening))) {
			printf("  FAILED: %s: %s: %s\n", route_label(route, label),
			       route_outcome_name(verdict.outcome), fault);
			failures++;
		}
	}
	printf("%s, %s: %u dropped, %u uncached, %u unseen, %u not run, %u failed; %u left a pin stale\n",
	       names, listening ? "subscribed" : "quiet", outcomes[ROUTE_DROPPED],
	       outcomes[ROUTE_UNCACHED], outcomes[ROUTE_MISSED] + outcomes[ROUTE_STALE],
	       outcomes[ROUTE_ABSENT], failures, pinned);
	return failures || outcomes[ROUTE_DROPPED] + outcomes[ROUTE_UNCACHED] < 30;
}
