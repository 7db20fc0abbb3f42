/* Routes through the dynamic loader and the thread library. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "fixture.h"

#ifndef ROUTES_PLUGIN
#define ROUTES_PLUGIN "routes_plugin.so"
#endif

enum {
	CACHED_STACK = 4 << 20,
	UNCACHED_STACK = 48 << 20, /* more than glibc keeps for later threads */
};

/* An exiting thread drops its stack's deep pages itself. The shallow ones go with the mapping. */
static void *lend_stack(void *arg)
{
	struct route_scene *scene = arg;
	bool deep = scene->route->variant == CACHED_STACK;
	char frame[deep ? 32 * scene_unit() : 2 * scene_page()];

	scene->base = frame;
	sem_post(&scene->ready);
	while (sem_wait(&scene->leave))
		continue;
	scene->base = NULL;
	return NULL;
}

static bool start_thread(struct route_scene *scene)
{
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, (size_t)scene->route->variant);
	scene->has_thread = !pthread_create(&scene->thread, &attr, lend_stack, scene);
	pthread_attr_destroy(&attr);
	while (scene->has_thread && sem_wait(&scene->ready))
		continue;
	return scene->has_thread;
}

static size_t stack_buffer_length(const struct route_scene *scene)
{
	return scene->route->variant == CACHED_STACK ? scene_unit() : scene_page();
}

static const char *prepare_stack(struct route_scene *scene)
{
	if (!start_thread(scene))
		return "cannot start a thread";
	scene_place(scene, scene->base, stack_buffer_length(scene));
	return NULL;
}

static long end_thread(struct route_scene *scene)
{
	return scene_join(scene) ? -1 : 0;
}

static bool reuse_stack(struct route_scene *scene)
{
	return start_thread(scene) &&
	       scene_is_within(scene, scene->base, stack_buffer_length(scene) + scene_page());
}

static const char *open_plugin(struct route_scene *scene, int flags, const char *symbol)
{
	const char *path = secure_getenv("ROUTES_PLUGIN");

	scene->library = dlopen(path ? path : ROUTES_PLUGIN, RTLD_NOW | RTLD_LOCAL | flags);
	scene->function = scene->library ? dlsym(scene->library, symbol) : NULL;
	return scene->function ? NULL : "cannot load routes_plugin.so (name it in ROUTES_PLUGIN)";
}

static const char *prepare_data(struct route_scene *scene)
{
	const char *why = open_plugin(scene, 0, "routes_plugin_data");

	/* Past the page that the data shares with the file. */
	if (!why)
		scene_place(scene, scene->function, scene_unit());
	return why;
}

static long close_plugin(struct route_scene *scene)
{
	void *library = scene->library;

	scene->library = NULL;
	return dlclose(library) ? -1 : 0;
}

static const char *prepare_deep(struct route_scene *scene)
{
#ifdef RTLD_DEEPBIND
	const char *why = open_plugin(scene, RTLD_DEEPBIND, "routes_plugin_unmap");

	return why ? why : scene_map_private(scene);
#else
	(void)scene;
	return "this libc has no RTLD_DEEPBIND";
#endif
}

static long unmap_in_plugin(struct route_scene *scene)
{
	struct route_span span = scene->target;

	scene_disown(scene, span.start, span.length);
	return ((int (*)(void *, size_t))scene->function)(span.start, span.length);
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
