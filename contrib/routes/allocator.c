/* Routes through malloc. Live blocks form a list, linked by their first word. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "fixture.h"

enum {
	BIG = 33 << 20,	  /* above the most that glibc's mmap threshold grows to */
	SMALL = 96 << 10, /* below where it starts */
};

enum {
	TOP,
	MIDDLE,
	ARENA_TOP,
	ARENA_HEAP,
	JEMALLOC,
	TCMALLOC,
	MIMALLOC
};

static const struct heap {
	size_t count, size;
	bool threaded;	   /* allocated by a thread with an arena of its own */
	const char *purge; /* the function that gives free pages back */
	const char *absent;
} heaps[] = {
	[TOP] = { .count = 16, .size = SMALL },
	[MIDDLE] = { 16, SMALL, false, "malloc_trim", "this libc has no malloc_trim" },
	[ARENA_TOP] = { .count = 16, .size = SMALL, .threaded = true },
	/* More than one heap of 64 MiB. */
	[ARENA_HEAP] = { .count = 720, .size = SMALL, .threaded = true },
	[JEMALLOC] = { 8, 1 << 20, false, "mallctl", "jemalloc is not loaded" },
	[TCMALLOC] = { 8, 1 << 20, false, "MallocExtension_ReleaseFreeMemory",
		       "tcmalloc is not loaded" },
	[MIMALLOC] = { 4, 20 << 20, false, "mi_collect", "mimalloc is not loaded" },
};

static char *add_block(struct route_fixture *fixture, size_t size)
{
	void **block = malloc(size);

	if (block) {
		*block = fixture->blocks;
		fixture->blocks = block;
	}
	return (char *)block;
}

/* Clear of the allocator's own words, at a page that a later block of this size has too. */
static void place_in_block(struct route_fixture *fixture, char *block, size_t size)
{
	fixture_place(fixture, block + 2 * fixture_page(),
		      size < 2 * fixture_unit() ? fixture_page() : fixture_unit());
}

static const char *prepare_big(struct route_fixture *fixture)
{
	size_t size = fixture->route->variant < 0 ? 2 * BIG : BIG;
	char *block = add_block(fixture, size);

	if (!block)
		return "out of memory";
	place_in_block(fixture, block + size - BIG, BIG);
	/* So that it cannot grow where it is. */
	if (fixture->route->variant > 0)
		fixture_map_vacant(fixture,
				   block + BIG + (-(uintptr_t)block & (fixture_page() - 1)),
				   fixture_page());
	return NULL;
}

static long resize(struct route_fixture *fixture)
{
	void **block = realloc(fixture->blocks, fixture->route->variant < 0 ? BIG : 2 * BIG);

	if (!block)
		return -1;
	fixture->blocks = block;
	return 0;
}

/* Oldest first, so that a heap shrinks once. */
static long free_blocks(struct route_fixture *fixture)
{
	void **oldest = NULL;

	for (void **block = fixture->blocks, **next; block; oldest = block, block = next) {
		next = *block;
		*block = oldest;
	}
	fixture->blocks = NULL;
	for (void **next; oldest; oldest = next) {
		next = *oldest;
		free(oldest);
	}
	return 0;
}

static bool reclaim_big(struct route_fixture *fixture)
{
	/* Where realloc stayed in place, the buffer is still in its block. */
	if (fixture->route->variant > 0 && fixture_is_within(fixture, fixture->blocks, 2 * BIG))
		return true;
	return fixture_is_within(fixture, add_block(fixture, BIG), BIG);
}

static void *fill_heap(void *arg)
{
	struct route_fixture *fixture = arg;
	const struct heap *heap = &heaps[fixture->route->variant];
	/* Leaves a hole, or the small blocks of whoever registers would hold up the heap's top. */
	void *volatile hole = malloc(SMALL);
	char *block = NULL;

	for (size_t i = 0; i < heap->count && (block = add_block(fixture, heap->size)); i++)
		if (i == heap->count - 3)
			place_in_block(fixture, block, heap->size);
	free(hole);
	return block;
}

static void *refill_heap(void *arg)
{
	struct route_fixture *fixture = arg;
	const struct heap *heap = &heaps[fixture->route->variant];

	for (size_t i = 0; i < 2 * heap->count; i++) {
		char *block = add_block(fixture, heap->size);

		if (block && fixture_is_within(fixture, block + sizeof(void *), heap->size - 8))
			return block;
	}
	return NULL;
}

static bool run_in_heap(struct route_fixture *fixture, void *(*step)(void *))
{
	pthread_t thread;
	void *result = NULL;

	if (!heaps[fixture->route->variant].threaded)
		return step(fixture);
	if (!pthread_create(&thread, NULL, step, fixture))
		pthread_join(thread, &result);
	return result;
}

static const char *prepare_heap(struct route_fixture *fixture)
{
	const struct heap *heap = &heaps[fixture->route->variant];

	if (heap->purge && !(fixture->function = dlsym(RTLD_DEFAULT, heap->purge)))
		return heap->absent;
	if (heap->size < 5 * fixture_page())
		return "pages are too large for a buffer in the heap";
	return run_in_heap(fixture, fill_heap) ? NULL : "out of memory";
}

static bool reclaim_heap(struct route_fixture *fixture)
{
	return run_in_heap(fixture, refill_heap);
}

static long purge(struct route_fixture *fixture)
{
	/* The newest block stays, so that the free pages are not the top of the heap. */
	void **newest = fixture->blocks;

	fixture->blocks = *newest;
	free_blocks(fixture);
	*newest = NULL;
	fixture->blocks = newest;

	switch (fixture->route->variant) {
	case MIDDLE:
		((int (*)(size_t))fixture->function)(0);
		return 0;
	case JEMALLOC: /* 4096 names all arenas */
		return -!!(
			(int (*)(const char *, void *, size_t *, void *, size_t))fixture->function)(
			"arena.4096.purge", NULL, NULL, NULL, 0);
	case TCMALLOC:
		((void (*)(void))fixture->function)();
		return 0;
	default:
		((void (*)(bool))fixture->function)(true);
		return 0;
	}
}

#define ROW(title, prepare_, release_, reclaim_, variant_)                                         \
	{                                                                                          \
		.group = "Allocator", .name = (title), .prepare = (prepare_),                      \
		.release = (release_), .reclaim = (reclaim_), .flags = ROUTE_MAY_KEEP,             \
		.variant = (variant_)                                                              \
	}

const struct route allocator_routes[] = {
	ROW("free, big block", prepare_big, free_blocks, reclaim_big, 0),
	ROW("realloc, moves", prepare_big, resize, reclaim_big, 1),
	ROW("realloc, shrinks", prepare_big, resize, reclaim_big, -1),
	ROW("free, trims the heap top", prepare_heap, free_blocks, reclaim_heap, TOP),
	ROW("malloc_trim", prepare_heap, purge, reclaim_heap, MIDDLE),
	ROW("free, shrinks a thread's arena heap", prepare_heap, free_blocks, reclaim_heap,
	    ARENA_TOP),
	ROW("free, deletes a thread's arena heap", prepare_heap, free_blocks, reclaim_heap,
	    ARENA_HEAP),
	ROW("jemalloc purge", prepare_heap, purge, reclaim_heap, JEMALLOC),
	ROW("tcmalloc purge", prepare_heap, purge, reclaim_heap, TCMALLOC),
	ROW("mimalloc purge", prepare_heap, purge, reclaim_heap, MIMALLOC),
	{ 0 },
};
