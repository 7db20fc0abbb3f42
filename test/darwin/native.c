/* The darwin component on a real Mac: make check-macos. Needs neither Check nor MPI. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "layout.h"
#include "opal_memhooks_null.h"

enum {
	SIZE = 1 << 20
};

static struct omh_cache *cache;
static int failures;

static void report(const char *what, size_t size, const char *failure)
{
	printf("%-20s %9zu bytes: %s\n", what, size, failure ? failure : "pass");
	failures += failure != NULL;
}

static bool is_cached(uintptr_t address)
{
	struct omh_ref *ref;

	if (omh_cache_lookup(cache, (void *)address, 1, 0, &ref))
		return false;
	omh_cache_put(cache, ref);
	return true;
}

/* Tries again, since the free of a neighbour on the same page invalidates too. */
static bool keep(const void *block, size_t size)
{
	struct omh_ref *ref;

	for (int i = 0; i < 10 && !omh_cache_get(cache, block, size, 0, &ref); i++) {
		omh_cache_put(cache, ref);
		if (is_cached((uintptr_t)block))
			return true;
	}
	return false;
}

#define ROUTE(what, size, allocation, release)                                                     \
	do {                                                                                       \
		void *block = (allocation);                                                        \
		volatile uintptr_t last = (uintptr_t)block - 1 + (size);                           \
		bool kept = keep(block, size);                                                     \
                                                                                                   \
		release;                                                                           \
		report(what, size,                                                                 \
		       !kept		 ? "FAIL: not cached"                                      \
		       : is_cached(last) ? "FAIL: stale"                                           \
					 : NULL);                                                  \
	} while (0)

static void *map(void *start, int flags)
{
	return mmap(start, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | flags, -1, 0);
}

static void remap_over(void *block)
{
	vm_prot_t now = VM_PROT_DEFAULT, most = VM_PROT_DEFAULT;
	vm_address_t start = (vm_address_t)block;

	vm_remap_new(mach_task_self(), &start, SIZE, 0, VM_FLAGS_OVERWRITE, mach_task_self(),
		     (vm_address_t)map(NULL, 0), FALSE, &now, &most, VM_INHERIT_DEFAULT);
}

static void check_what_can_lose_pages(void)
{
	FILE *file = tmpfile();
	vm_address_t purgeable = 0;
	void *mapping =
		!file || ftruncate(fileno(file), SIZE)
			? MAP_FAILED
			: mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);

	if (mapping == MAP_FAILED || vm_allocate(mach_task_self(), &purgeable, SIZE,
						 VM_FLAGS_ANYWHERE | VM_FLAGS_PURGABLE)) {
		report("files and purgeable", SIZE, "FAIL: not mapped");
	} else {
		report("a mapped file", SIZE, keep(mapping, SIZE) ? "FAIL: cached" : NULL);
		report("purgeable memory", SIZE,
		       keep((void *)purgeable, SIZE) ? "FAIL: cached" : NULL);
	}
	if (file)
		fclose(file);
}

static void check_routes(void)
{
	for (size_t size = 16; size <= 64 << 20; size *= 4) {
		malloc_zone_t *zone = malloc_create_zone(0, 0);

		ROUTE("free", size, malloc(size), free(block));
		ROUTE("realloc", size, malloc(size), free(realloc(block, 4 * size)));
		ROUTE("free in a new zone", size, malloc_zone_malloc(zone, size), free(block));
		ROUTE("malloc_destroy_zone", size, malloc_zone_malloc(zone, size),
		      malloc_destroy_zone(zone));
	}
	ROUTE("munmap", SIZE, map(NULL, 0), munmap(block, SIZE));
	ROUTE("mmap(MAP_FIXED)", SIZE, map(NULL, 0), map(block, MAP_FIXED));
	ROUTE("madvise", SIZE, map(NULL, 0), madvise(block, SIZE, MADV_FREE_REUSABLE));
	ROUTE("msync", SIZE, map(NULL, 0), msync(block, SIZE, MS_KILLPAGES));
	ROUTE("vm_remap_new", SIZE, map(NULL, 0), remap_over(block));
	ROUTE("vm_deallocate", SIZE, map(NULL, 0),
	      vm_deallocate(mach_task_self(), (vm_address_t)block, SIZE));
}

static _Atomic size_t blocks;

static void count_block(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr, (void)arg;
	blocks += flags & OMH_EVENT_MALLOC && length >= SIZE;
}

/* A new thread has no thread-local storage yet, and a stack that the kernel may take unseen. */
static void *use_new_thread(void *unused)
{
	void *volatile block = malloc(SIZE);
	char local = 0;

	free(block);
	report("a thread's events", SIZE, blocks == 2 ? NULL : "FAIL: not one of each");
	report("a thread's stack", 1, keep(&local, 1) ? "FAIL: cached" : NULL);
	return unused;
}

int main(void)
{
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = omh_null_registrar() };
	pthread_t thread;

	alarm(120);
	if (omh_init() || omh_cache_create(&attr, &cache) ||
	    omh_alloc_subscribe(count_block, NULL) || omh_release_subscribe(count_block, NULL)) {
		printf("FAILED: %s\n", omh_last_error());
		return 1;
	}
	if (!(omh_support() & OMH_SUPPORT_RELEASE)) {
		puts("FAILED: caching is off, for the reason in the warning");
		return 1;
	}
	failures +=
		pthread_create(&thread, NULL, use_new_thread, NULL) || pthread_join(thread, NULL);
	check_routes();
	check_what_can_lose_pages();
	puts(failures ? "FAILED" : "PASSED");
	return failures != 0;
}
