/* Routes through the dynamic loader and the thread library. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "fixture.h"

#ifndef ROUTES_PLUGIN
#define ROUTES_PLUGIN "routes_plugin.so"
#endif

enum {
	DEEP_FRAME = 1 << 20, /* four buffers, on the largest pages */
	CACHED_STACK = 4 << 20,
	UNCACHED_STACK = 48 << 20, /* more than glibc keeps for later threads */
};

/* An exiting thread drops its stack's deep pages itself. The shallow ones go with the mapping. */
static void *lend_stack(void *arg)
{
	struct route_fixture *fixture = arg;
	bool deep = fixture->route->variant == CACHED_STACK;
	char frame[deep ? DEEP_FRAME : 2 * fixture_page()];

	fixture->base = frame;
	sem_post(&fixture->ready);
	while (sem_wait(&fixture->leave))
		continue;
	fixture->base = NULL;
	return NULL;
}

static bool start_thread(struct route_fixture *fixture)
{
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, (size_t)fixture->route->variant);
	fixture->has_thread = !pthread_create(&fixture->thread, &attr, lend_stack, fixture);
	pthread_attr_destroy(&attr);
	while (fixture->has_thread && sem_wait(&fixture->ready))
		continue;
	return fixture->has_thread;
}

static size_t stack_buffer_length(const struct route_fixture *fixture)
{
	return fixture->route->variant == CACHED_STACK ? fixture_unit() : fixture_page();
}

static const char *prepare_stack(struct route_fixture *fixture)
{
	if (!start_thread(fixture))
		return "cannot start a thread";
	fixture_place(fixture, fixture->base, stack_buffer_length(fixture));
	return NULL;
}

static long end_thread(struct route_fixture *fixture)
{
	return fixture_join(fixture) ? -1 : 0;
}

static bool reuse_stack(struct route_fixture *fixture)
{
	return start_thread(fixture) &&
	       fixture_is_within(fixture, fixture->base,
				 stack_buffer_length(fixture) + fixture_page());
}

static const char *open_plugin(struct route_fixture *fixture, int flags, const char *symbol)
{
	const char *path = secure_getenv("ROUTES_PLUGIN");

	fixture->library = dlopen(path ? path : ROUTES_PLUGIN, RTLD_NOW | RTLD_LOCAL | flags);
	fixture->function = fixture->library ? dlsym(fixture->library, symbol) : NULL;
	return fixture->function ? NULL : "cannot load routes_plugin.so (name it in ROUTES_PLUGIN)";
}

static const char *prepare_data(struct route_fixture *fixture)
{
	const char *why = open_plugin(fixture, 0, "routes_plugin_data");

	/* Past the page that the data shares with the file. */
	if (!why)
		fixture_place(fixture, fixture->function, fixture_unit());
	return why;
}

static long close_plugin(struct route_fixture *fixture)
{
	void *library = fixture->library;

	fixture->library = NULL;
	return dlclose(library) ? -1 : 0;
}

static const char *prepare_deep(struct route_fixture *fixture)
{
#ifdef RTLD_DEEPBIND
	const char *why = open_plugin(fixture, RTLD_DEEPBIND, "routes_plugin_unmap");

	return why ? why : fixture_map_private(fixture);
#else
	(void)fixture;
	return "this libc has no RTLD_DEEPBIND";
#endif
}

static long unmap_in_plugin(struct route_fixture *fixture)
{
	struct route_span span = fixture->target;

	fixture_disown(fixture, span.start, span.length);
	return ((int (*)(void *, size_t))fixture->function)(span.start, span.length);
}

#define ROW(title, prepare_, release_, ...)                                                        \
	{                                                                                          \
		.group = "Loader and threads", .name = (title), .prepare = (prepare_),             \
		.release = (release_), __VA_ARGS__                                                 \
	}

const struct route loader_routes[] = {
	ROW("thread stack, released", prepare_stack, end_thread, .variant = UNCACHED_STACK,
	    .flags = ROUTE_MAY_KEEP),
	ROW("thread stack, reused", prepare_stack, end_thread, .reclaim = reuse_stack,
	    .variant = CACHED_STACK, .flags = ROUTE_MAY_KEEP),
	ROW("dlclose", prepare_data, close_plugin, .flags = ROUTE_MAY_KEEP | ROUTE_ALONE),
	ROW("munmap in an RTLD_DEEPBIND plug-in", prepare_deep, unmap_in_plugin, .flags = 0),
	{ 0 },
};
