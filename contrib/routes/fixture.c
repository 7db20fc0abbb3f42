/* The table as a whole, and the memory of one run of a route. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"
#include "private.h"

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

size_t fixture_page(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

size_t route_unit_pages = 4;

size_t fixture_unit(void)
{
	return route_unit_pages * fixture_page();
}

void fixture_place(struct route_fixture *fixture, void *start, size_t length)
{
	fixture->buffer.start = (char *)start + (-(uintptr_t)start & (fixture_page() - 1));
	fixture->buffer.length = length;
	fixture->target = fixture->buffer;
}

const char *fixture_map(struct route_fixture *fixture, int flags, int fd)
{
	fixture->base = mmap(NULL, 3 * fixture_unit(), PROT_READ | PROT_WRITE, flags, fd, 0);
	if (fixture->base == MAP_FAILED)
		return "cannot map memory";
	fixture_own(fixture, fixture->base, 3 * fixture_unit());
	fixture_place(fixture, fixture->base + fixture_unit(), fixture_unit());
	return NULL;
}

const char *fixture_map_private(struct route_fixture *fixture)
{
	return fixture_map(fixture, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

bool fixture_extend_file(struct route_fixture *fixture)
{
	return !ftruncate(fixture->fd, (off_t)(3 * fixture_unit()));
}

/* A file in memory, since Linux refuses lasting pins on most others. */
const char *fixture_map_file(struct route_fixture *fixture, int flags)
{
#ifdef SYS_memfd_create
	fixture->fd = (int)syscall(SYS_memfd_create, "route", 1 /* MFD_CLOEXEC */);
#endif
	if (fixture->fd < 0 || !fixture_extend_file(fixture))
		return "cannot make a file in memory";
	return fixture_map(fixture, flags, fixture->fd);
}

void fixture_own(struct route_fixture *fixture, void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(fixture->owned); i++) {
		if (!fixture->owned[i].length) {
			fixture->owned[i] = (struct route_span){ start, length };
			return;
		}
	}
}

static bool contains(const void *outer, size_t size, const void *inner, size_t length)
{
	return outer && size >= length && (uintptr_t)inner - (uintptr_t)outer <= size - length;
}

void fixture_disown(struct route_fixture *fixture, const void *start, size_t length)
{
	for (size_t i = 0; i < COUNT(fixture->owned); i++) {
		struct route_span span = fixture->owned[i];

		if (!contains(span.start, span.length, start, length))
			continue;
		size_t before = (size_t)((const char *)start - span.start);

		fixture->owned[i].length = before;
		fixture_own(fixture, span.start + before + length, span.length - before - length);
		return;
	}
}

bool fixture_is_within(const struct route_fixture *fixture, const void *block, size_t size)
{
	return contains(block, size, fixture->buffer.start, fixture->buffer.length);
}

/* By a hint, since MAP_FIXED is itself a route, and its event would hide a missed one. */
bool fixture_map_vacant(struct route_fixture *fixture, char *start, size_t length)
{
	char *got = mmap(start, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (got == start)
		fixture_own(fixture, start, length);
	else if (got != MAP_FAILED)
		munmap(got, length);
	return got == start;
}

int fixture_join(struct route_fixture *fixture)
{
	fixture->has_thread = false;
	sem_post(&fixture->leave);
	return pthread_join(fixture->thread, NULL);
}

long fixture_inline_call(long number, long a, long b, long c, long d, long e, long f)
{
	const long result = omh_syscall(number, (uintptr_t)a, (uintptr_t)b, (uintptr_t)c,
					(uintptr_t)d, (uintptr_t)e, (uintptr_t)f);

	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

const char *route_prepare(const struct route *route, struct route_fixture *fixture)
{
	*fixture = (struct route_fixture){ .route = route, .fd = -1, .segment_id = -1 };
	sem_init(&fixture->ready, 0, 0);
	sem_init(&fixture->leave, 0, 0);
	return route->prepare(fixture);
}

bool route_reclaim(struct route_fixture *fixture)
{
	struct route_span target = fixture->target;

	if (fixture->route->reclaim && fixture->route->reclaim(fixture))
		return true;
	for (size_t i = 0; i < COUNT(fixture->owned); i++)
		if (contains(fixture->owned[i].start, fixture->owned[i].length, target.start,
			     target.length))
			return true;
	return fixture_map_vacant(fixture, target.start, target.length);
}

void route_finish(struct route_fixture *fixture)
{
	if (fixture->has_thread)
		fixture_join(fixture);
	for (size_t i = 0; i < COUNT(fixture->owned); i++)
		if (fixture->owned[i].length)
			munmap(fixture->owned[i].start, fixture->owned[i].length);
	while (fixture->blocks) {
		void **block = fixture->blocks;

		fixture->blocks = *block;
		free(block);
	}
	if (fixture->break_start && sbrk(0) == fixture->base)
		brk(fixture->break_start);
	if (fixture->segment)
		shmdt(fixture->segment);
	if (fixture->library)
		dlclose(fixture->library);
	if (fixture->fd >= 0)
		close(fixture->fd);
	sem_destroy(&fixture->ready);
	sem_destroy(&fixture->leave);
}
