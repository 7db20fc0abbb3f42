/*
 * Sees every block of glibc's malloc, and answers for the pages of those that are a page or longer.
 * It misses blocks of any other allocator, and then declines.
 */
#include "config.h"

#include <unistd.h>

#include "blocks.h"
#include "components/memory/common/owned.h"

extern const struct omh_memory_component omh_memory_ptmalloc OMH_EXPORT;

/* Hooks alone miss some calls: glibc 2.17 swaps them during a fork, and others unset them. */
static bool has_symbols;
static _Atomic bool fronts_glibc;
static void *_Atomic programs_malloc, *_Atomic programs_free;

static void ptmalloc_prepare(void)
{
	fronts_glibc = omh_symbols_front_glibc();
	programs_malloc = omh_global_symbol("malloc");
	programs_free = omh_global_symbol("free");
	omh_hooks_find();
}

static const char *ptmalloc_open(void)
{
	if (!fronts_glibc)
		return "the next malloc is not glibc's";
	omh_ptmalloc_when_open = &omh_memory_ptmalloc;
	return NULL;
}

static void ptmalloc_close(void)
{
	omh_ptmalloc_when_open = NULL;
	omh_symbols_watch_small(false);
}

/* Where symbols do the work, the hooks wait for a subscriber: they slow every call. */
static void ptmalloc_listen(unsigned audience)
{
	omh_symbols_watch_small(audience);
	if (audience)
		omh_hooks_install();
}

/* Freeing a mapped block would raise glibc's mmap threshold, so this one is far below it. */
static bool sees_programs_block(void)
{
	const size_t size = (size_t)getpagesize();
	void *(*allocate)(size_t) = atomic_load(&programs_malloc);
	void (*release)(void *) = atomic_load(&programs_free);
	char *block = allocate && release ? allocate(size) : NULL;
	const uintptr_t start = (uintptr_t)block;
	bool was_owned;

	if (!block)
		return false;
	was_owned = omh_owned_covers(start, size);
	omh_ptmalloc_last_freed = NULL;
	release(block);
	if (was_owned && (uintptr_t)omh_ptmalloc_last_freed == start)
		return true;
	omh_owned_remove(start, size);
	return false;
}

static const char *ptmalloc_self_test(void)
{
	static bool has_hooks_alone;

	has_symbols = !has_hooks_alone && sees_programs_block();
	if (omh_hooks_prepare() && !has_symbols) {
		has_hooks_alone = true;
		omh_hooks_install();
	}
	if (has_symbols || (has_hooks_alone && sees_programs_block()))
		return NULL;
	return "the program's malloc is not ours (link libopal_memhooks_ptmalloc, or preload it, "
	       "and use no other allocator)";
}

static bool ptmalloc_admit(uintptr_t start, size_t length)
{
	return omh_hook_others_see(&omh_memory_ptmalloc) & OMH_SEES_ALLOCATOR ||
	       (has_symbols && omh_owned_covers(start, length));
}

const struct omh_memory_component omh_memory_ptmalloc = {
	.name = "ptmalloc",
	.version = PACKAGE_VERSION,
	.priority = 25,
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC,
	.sees = OMH_SEES_BLOCKS | OMH_SEES_ALLOCATOR,
	.checkpointable = true,
	.open = ptmalloc_open,
	.close = ptmalloc_close,
	.prepare = ptmalloc_prepare,
	.self_test = ptmalloc_self_test,
	.admit = ptmalloc_admit,
	.listen = ptmalloc_listen,
};
