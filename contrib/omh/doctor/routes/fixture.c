/* The table as a whole, and the memory of one run of a route. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "fixture.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

const struct route *route_at(size_t index)
{
	static const struct route *const parts[] = { allocator_routes, call_routes, loader_routes,
						     outside_routes, NULL };

	for (size_t part = 0; parts[part]; part++)
		for (const struct route *route = parts[part]; route->name; route++)
			if (index-- == 0)
				return route;
	return NULL;
}

const char *route_label(const struct route *route, char label[ROUTE_LABEL_SIZE])
{
	static const char *const ways[] = { "", " [syscall()]", " [outside libc]" };

	snprintf(label, ROUTE_LABEL_SIZE, "%s%s", route->name, ways[route->way]);
	return label;
}

bool route_is_promised(const struct route *route, bool strict)
{
	return route->way != ROUTE_BY_KERNEL || (strict && !(route->flags & ROUTE_SILENT));
}

size_t scene_page(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

size_t scene_unit(void)
{
	return 4 * scene_page();
}

void scene_place(struct route_scene *scene, void *start, size_t length)
{
	scene->buffer.start = (char *)start + (-(uintptr_t)start & (scene_page() - 1));
	scene->buffer.length = length;
	scene->target = scene->buffer;
}

const char *scene_map(struct route_scene *scene, int flags, int fd)
{
	scene->base = mmap(NULL, 3 * scene_unit(), PROT_READ | PROT_WRITE, flags, fd, 0);
	if (scene->base == MAP_FAILED)
		return "cannot map memory";
	scene_own(scene, scene->base, 3 * scene_unit());
	scene_place(scene, scene->base + scene_unit(), scene_unit());
	return NULL;
}

const char *scene_map_private(struct route_scene *scene)
{
	return scene_map(scene, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void scene_own(struct route_scene *scene, void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(scene->owned); i++) {
		if (!scene->owned[i].length) {
			scene->owned[i] = (struct route_span){ start, length };
			return;
		}
	}
}

static bool contains(const void *outer, size_t size, const void *inner, size_t length)
{
	return outer && size >= length && (uintptr_t)inner - (uintptr_t)outer <= size - length;
}

void scene_disown(struct route_scene *scene, const void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(scene->owned); i++) {
		struct route_span span = scene->owned[i];

		if (!contains(span.start, span.length, start, length))
			continue;
		size_t before = (size_t)((const char *)start - span.start);

		scene->owned[i].length = before;
		scene_own(scene, span.start + before + length, span.length - before - length);
		return;
	}
}

bool scene_is_within(const struct route_scene *scene, const void *block, size_t size)
{
	return contains(block, size, scene->buffer.start, scene->buffer.length);
}

/* By a hint, since MAP_FIXED is itself a route, and its event would hide a missed one. */
bool scene_map_vacant(struct route_scene *scene, char *start, size_t length)
{
	char *got = mmap(start, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (got == start)
		scene_own(scene, start, length);
	else if (got != MAP_FAILED)
		munmap(got, length);
	return got == start;
}

int scene_join(struct route_scene *scene)
{
	scene->has_thread = false;
	sem_post(&scene->leave);
	return pthread_join(scene->thread, NULL);
}

long scene_inline_call(long number, long a, long b, long c, long d, long e, long f)
{
	long result;
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	result = x0;
#else
	result = syscall(number, a, b, c, d, e, f);
	if (result == -1)
		return -1;
#endif
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

const char *route_prepare(const struct route *route, struct route_scene *scene)
{
	*scene = (struct route_scene){ .route = route, .fd = -1, .segment_id = -1 };
	sem_init(&scene->ready, 0, 0);
	sem_init(&scene->leave, 0, 0);
	return route->prepare(scene);
}

bool route_reclaim(struct route_scene *scene)
{
	struct route_span target = scene->target;

	if (scene->route->reclaim && scene->route->reclaim(scene))
		return true;
	for (size_t i = 0; i < COUNT(scene->owned); i++)
		if (contains(scene->owned[i].start, scene->owned[i].length, target.start,
			     target.length))
			return true;
	return scene_map_vacant(scene, target.start, target.length);
}

void route_finish(struct route_scene *scene)
{
	if (scene->has_thread)
		scene_join(scene);
	for (size_t i = 0; i < COUNT(scene->owned); i++)
		if (scene->owned[i].length)
			munmap(scene->owned[i].start, scene->owned[i].length);
	while (scene->blocks) {
		void **block = scene->blocks;

		scene->blocks = *block;
		free(block);
	}
	if (scene->break_start && sbrk(0) == scene->base)
		brk(scene->break_start);
	if (scene->segment)
		shmdt(scene->segment);
	if (scene->library)
		dlclose(scene->library);
	if (scene->fd >= 0)
		close(scene->fd);
	sem_destroy(&scene->ready);
	sem_destroy(&scene->leave);
}
