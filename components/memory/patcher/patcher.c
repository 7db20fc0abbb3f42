/*
 * Sees the memory system calls of libc, of the loader, and of each library that replaces one of
 * their functions, before they are made. Misses those that other code makes by itself.
 */
#include "config.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "hook.h"
#include "os.h"
#include "survey.h"

#define PATIENCE_SECONDS 2

/* Odd from when someone makes libc's code writable until it has been surveyed again. */
static _Atomic unsigned rewrites;
static _Atomic time_t rewrite_began;

__attribute__((weak)) int
__sanitizer_install_malloc_and_free_hooks(void (*malloc_hook)(const volatile void *, size_t),
					  void (*free_hook)(const volatile void *));
__attribute__((weak)) int __sanitizer_get_ownership(const volatile void *block);
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *block);

static void ignore_malloc(const volatile void *block, size_t size)
{
	(void)block;
	(void)size;
}

/* A sanitizer gives pages back unseen, but only once every block in them has been freed. */
static void report_free(const volatile void *block)
{
	if (atomic_load_explicit(&omh_patcher_is_open, memory_order_relaxed) &&
	    __sanitizer_get_ownership(block))
		omh_hook_release(&omh_memory_patcher, (uintptr_t)block,
				 __sanitizer_get_allocated_size(block),
				 OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION);
}

static bool is_sanitized(void)
{
	return __sanitizer_install_malloc_and_free_hooks && __sanitizer_get_ownership &&
	       __sanitizer_get_allocated_size;
}

static void lose_if(const char *why)
{
	if (why)
		omh_hook_lost(&omh_memory_patcher, why);
}

/* In the thread of another hook library, on each side of its patch. Nothing is cached between. */
long omh_patcher_protect_libc(const struct omh_call *call)
{
	int saved = errno;
	long result = omh_patcher_pass(call);

	if (result)
		return result;
	if (call->args[2] & PROT_WRITE) {
		atomic_store(&rewrite_began, time(NULL));
		/* Pairs with the loads in patcher_admit(). */
		atomic_fetch_or(&rewrites, 1);
		omh_hook_doubt();
	} else if (atomic_load(&rewrites) & 1 && !omh_survey_is_half_patched()) {
		unsigned seen = atomic_load(&rewrites) | 1;

		lose_if(omh_survey_libc());
		atomic_compare_exchange_strong(&rewrites, &seen, seen + 1);
	}
	errno = saved;
	return 0;
}

/* Under the loader's lock, before the object's constructors run. */
long omh_patcher_protect_loaded(const struct omh_call *call)
{
	int saved = errno;

	/* Its last byte, since the first page may begin before the segment does. */
	lose_if(omh_survey_loaded((const void *)(call->args[0] + call->args[1] - 1)));
	errno = saved;
	return omh_patcher_pass(call);
}

static bool patcher_admit(uintptr_t start, size_t length)
{
	unsigned seen = atomic_load(&rewrites);

	(void)start;
	(void)length;
	if (seen & 1) {
		if (time(NULL) - atomic_load(&rewrite_began) > PATIENCE_SECONDS)
			omh_warn("registrations are not cached for now",
				 "another library has left libc's code writable");
		return false;
	}
	if (omh_survey_is_current())
		return true;
	atomic_thread_fence(memory_order_acquire);
	if (atomic_load(&rewrites) == seen)
		lose_if("libc's memory functions were rewritten unannounced, by a debugger or a hook library");
	return false;
}

static const char *patcher_open(void)
{
	static bool is_prepared;
	const char *why;

	if (!is_prepared) {
		omh_code_open();
		if (is_sanitized() &&
		    !__sanitizer_install_malloc_and_free_hooks(ignore_malloc, report_free))
			return "the sanitizer has no room for another free hook";
		is_prepared = true;
	}
	why = omh_survey_all();
	atomic_store(&rewrites, 0);
	/* Pairs with the acquire in omh_patcher_call(). */
	atomic_store_explicit(&omh_patcher_is_open, !why, memory_order_release);
	return why;
}

/* The patches stay: a thread may be inside a stub. */
static void patcher_close(void)
{
	atomic_store_explicit(&omh_patcher_is_open, false, memory_order_relaxed);
}

/* Calls each function as the program would, so through whatever else has hooked it. */
static const char *probe_calls(char *pages, size_t page)
{
	omh_probe_arm((uintptr_t)pages, page);
	madvise(pages, page, MADV_DONTNEED);
	if (!omh_probe_seen())
		return "madvise bypasses the patches";
	omh_probe_arm((uintptr_t)pages, page);
	syscall(SYS_madvise, pages, page, MADV_DONTNEED);
	if (!omh_probe_seen())
		return "syscall bypasses the patches";
	omh_probe_arm((uintptr_t)pages, page);
	(void)mmap(pages, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (!omh_probe_seen())
		return "mmap bypasses the patches";
	return NULL;
}

static const char *probe_free(void)
{
	void *volatile block = malloc(1);

	omh_probe_arm((uintptr_t)block, 1);
	free(block);
	return omh_probe_seen() ? NULL : "the sanitizer's allocator does not report its frees";
}

static const char *patcher_self_test(void)
{
	size_t page = (size_t)getpagesize(), length = 2 * page;
	char *pages = omh_os_map(length);
	const char *why;

	if (!pages)
		return "there is no memory for its self-test";
	omh_probe_arm((uintptr_t)pages + page, page);
	if (mremap(pages, length, page, 0) == pages)
		length = page;
	why = omh_probe_seen() ? probe_calls(pages, page) : "mremap bypasses the patches";
	omh_probe_arm((uintptr_t)pages, page);
	munmap(pages, length);
	if (!why && !omh_probe_seen())
		why = "munmap bypasses the patches";
	return !why && is_sanitized() ? probe_free() : why;
}

const struct omh_memory_component omh_memory_patcher = {
	.name = "patcher",
	.version = PACKAGE_VERSION,
	.priority = 100,
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC,
	.sees = OMH_SEES_CALLS | OMH_SEES_ALLOCATOR,
	.checkpointable = true,
	.open = patcher_open,
	.close = patcher_close,
	.self_test = patcher_self_test,
	.admit = patcher_admit,
};
