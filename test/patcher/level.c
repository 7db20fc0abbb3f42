/* To preload: starts the library with the program, and prints the level as the program ends. */
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "harness.h"

static double milliseconds;

static double read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((constructor)) static void start(void)
{
	const double before = read_clock();

	REQUIRE(!omh_init());
	milliseconds = read_clock() - before;
	/* A watcher or a cache starts userfaultfd where that is due. */
	remember(make_cache(), (uintptr_t)map(PAGE));
}

__attribute__((destructor)) static void report(void)
{
	struct omh_totals totals = { .size = sizeof(totals) };

	if (!getenv("LEVEL_IS_WANTED"))
		return;
	remember(make_cache(), (uintptr_t)map(PAGE));
	REQUIRE(!omh_read_totals(&totals));
	fprintf(stderr, "LEVEL %s: %s (omh_init took %.1f ms) %s\n", program_invocation_short_name,
		totals.level_name, milliseconds, totals.level_cause);
}
