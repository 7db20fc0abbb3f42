/*
 * Sees every block of every malloc zone, the mapping calls of the program and of libSystem, and
 * dlclose. Misses direct system calls and Mach traps, which Apple does not support. Stacks, files
 * and purgeable memory can lose pages with no call, and are not cached.
 */
#include "darwin.h"

#include <unistd.h>

#include "config.h"
#include "private.h"

static const char *darwin_open(void)
{
	const char *why = omh_darwin_prepare();

	if (!omh_darwin_self)
		omh_darwin_self = &omh_memory_darwin;
	if (!why)
		why = omh_zones_watch_forks();
	if (!why)
		why = omh_zones_patch();
	omh_darwin_is_open = !why;
	return why;
}

static void darwin_close(void)
{
	omh_darwin_is_open = false;
}

static bool sees_munmap(void)
{
	int (*host_munmap)(void *, size_t) = omh_darwin_host_function("munmap");
	size_t length = (size_t)getpagesize();
	void *page = host_munmap ? omh_os_map(length) : NULL;

	if (!page)
		return false;
	omh_probe_arm((uintptr_t)page, length);
	host_munmap(page, length);
	return omh_probe_seen();
}

static bool sees_allocator(size_t size)
{
	void *(*host_realloc)(void *, size_t) = omh_darwin_host_function("realloc");
	void (*host_free)(void *) = omh_darwin_host_function("free");
	void *block = host_realloc && host_free ? host_realloc(NULL, 2 * size) : NULL;

	if (!block)
		return false;
	omh_probe_arm((uintptr_t)block + 2 * size - 1, 1);
	void *half = host_realloc(block, size);
	bool seen = omh_probe_seen();

	block = half ? half : block;
	omh_probe_arm((uintptr_t)block + size - 1, 1);
	host_free(block);
	return omh_probe_seen() && seen;
}

static const char *darwin_self_test(void)
{
	if (!sees_munmap())
		return "dyld did not interpose munmap: link the program with the library or use "
		       "DYLD_INSERT_LIBRARIES, since dlopen is too late";
	/* From the nano zone's blocks to those that are mappings of their own. */
	for (size_t size = 32; size <= 32 << 20; size *= 32)
		if (!sees_allocator(size))
			return "this allocator frees without going through a malloc zone";
	return NULL;
}

static bool darwin_admit(uintptr_t start, size_t length)
{
	return omh_zones_refresh() && !omh_darwin_may_lose(start, length);
}

const struct omh_memory_component omh_memory_darwin = {
	.name = "darwin",
	.version = PACKAGE_VERSION,
	.priority = 50,
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC,
	.sees = OMH_SEES_CODE | OMH_SEES_CALLS | OMH_SEES_ALLOCATOR | OMH_SEES_BLOCKS,
	.open = darwin_open,
	.close = darwin_close,
	.self_test = darwin_self_test,
	.admit = darwin_admit,
};
