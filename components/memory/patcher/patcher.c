/*
 * Sees the memory system calls of libc, of the loader, and of each library that replaces one of
 * their functions, before they are made. Misses those that other code makes by itself.
 */
#include "config.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "component.h"
#include "hook.h"
#include "sanitizer.h"
#include "survey.h"

#define PATIENCE_SECONDS 2

/* Odd from when someone makes libc's code writable until it has been surveyed again. */
static _Atomic unsigned rewrites;
static _Atomic time_t rewrite_began;

static void lose_if(const char *why)
{
	if (why)
		omh_hook_lost(&omh_memory_patcher, why);
}

/* In the thread of another hook library, on each side of its patch. Nothing is cached between. */
long omh_patcher_protect_libc(const struct omh_call *call)
{
	int saved = errno;
	long result = omh_patcher_make(call);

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
	return omh_patcher_make(call);
}

static bool patcher_admit(uintptr_t start, size_t length)
{
	unsigned seen = atomic_load(&rewrites);

	if (seen & 1) {
		if (time(NULL) - atomic_load(&rewrite_began) > PATIENCE_SECONDS)
			omh_warn("registrations are not cached for now",
				 "another library has left libc's code writable");
		return false;
	}
	if (omh_survey_is_current())
		return omh_sanitizer_admit(start, length);
	/* Unless an announced rewrite began meanwhile, whose mprotect is a barrier. */
	if (atomic_load(&rewrites) == seen)
		lose_if("libc's memory functions were rewritten unannounced, by a debugger or a hook library");
	return false;
}

static const char *patcher_open(void)
{
	const char *why = omh_sanitizer_open();

	if (why)
		return why;
	omh_code_open();
	omh_call_study_kernel();
	why = omh_survey_all();
	atomic_store(&rewrites, 0);
	/* Pairs with the acquire in omh_patcher_begin(). */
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
	return why ? why : omh_sanitizer_self_test();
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
