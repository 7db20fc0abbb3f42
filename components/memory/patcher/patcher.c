/*
 * Sees the memory system calls of libc, of the loader, and of each library that replaces one of
 * their functions, before they are made. Misses those that other code makes by itself.
 * This file is the component's table, and its answer to others who change the code that it patched.
 */
#include "config.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "components/memory/common/runtimes.h"
#include "entries.h"
#include "hook.h"
#include "patches.h"
#include "private.h"
#include "sanitizer.h"
#include "survey.h"

#define PATIENCE_SECONDS 2

/* Odd from when someone makes libc's code writable until it has been surveyed again. */
static _Atomic unsigned rewrites;
static _Atomic time_t rewrite_began;
/* They differ while a call takes pages of patched code, until those have been patched again. */
static _Atomic unsigned discards_begun, discards_ended;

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
	} else if (atomic_load(&rewrites) & 1 && !omh_entries_are_half_patched()) {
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

/* Under the loader's lock, also while the component is closed. */
long omh_patcher_unload(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	omh_patches_forget((struct omh_span){ (uint8_t *)args[0], (uint8_t *)(args[0] + args[1]) });
	if (atomic_load(&omh_patcher_is_open))
		return omh_patcher_make(call);
	return omh_syscall(SYS_munmap, args[0], args[1], 0, 0, 0, 0);
}

static bool takes_patches(const struct omh_call *call)
{
	struct omh_range ranges[OMH_CALL_RANGES];

	for (size_t i = omh_call_releases(call, ranges); i--;)
		if (omh_patcher_overlaps_patches(ranges[i].start, ranges[i].length))
			return true;
	return false;
}

/* The end of the run of pages from start that are all patched text, or all not. */
static uintptr_t end_of_run(uintptr_t start, uintptr_t end)
{
	for (size_t i = 0; i < omh_patched_texts_used; i++) {
		const uintptr_t first = omh_patched_texts[i].start, stop = omh_patched_texts[i].end;
		const uintptr_t edge = first > start ? first : stop;

		if (stop > start && edge < end)
			end = edge;
	}
	return end;
}

/* Discarding code only saves memory, so the program cannot tell that the patched pages stay. */
static long discard_around_patches(const struct omh_call *call)
{
	const uintptr_t end = omh_page_up(call->args[0] + call->args[1]);
	long result = 0;

	/* As in the kernel, a hole is reported but does not end the call. */
	for (uintptr_t start = call->args[0], stop; start < end && (!result || result == -ENOMEM);
	     start = stop) {
		long error = 0;

		stop = end_of_run(start, end);
		if (!omh_patcher_overlaps_patches(start, 1))
			error = omh_patcher_make(&(struct omh_call){
				SYS_madvise, { start, stop - start, call->args[2] } });
		result = error ? error : result;
	}
	return result;
}

/* A patched page that is discarded or mapped again comes back as the file has it. */
long omh_patcher_touch_code(const struct omh_call *call)
{
	const int saved = errno;
	long result;

	if (!takes_patches(call))
		return omh_patcher_make(call);
	if (call->number == SYS_madvise && (int)call->args[2] == MADV_DONTNEED)
		return discard_around_patches(call);
	/* Both counts pair with the loads in patcher_admit(). */
	atomic_fetch_add(&discards_begun, 1);
	omh_hook_doubt();
	lose_if(omh_survey_around(call, &result));
	atomic_fetch_add(&discards_ended, 1);
	errno = saved;
	return result;
}

static bool patcher_admit(uintptr_t start, size_t length)
{
	const unsigned discards = atomic_load(&discards_ended);
	unsigned seen = atomic_load(&rewrites);

	if (seen & 1) {
		if (time(NULL) - atomic_load(&rewrite_began) > PATIENCE_SECONDS)
			omh_warn("registrations are not cached for now",
				 "another library has left libc's code writable");
		return false;
	}
	if (atomic_load(&discards_begun) != discards)
		return false;
	if (omh_entries_are_unchanged())
		return omh_sanitizer_admit(start, length);
	/* Unless an announced rewrite began meanwhile, whose mprotect is a barrier. */
	if (atomic_load(&rewrites) == seen && atomic_load(&discards_begun) == discards)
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
	if (!why)
		omh_call_warn_of_runtimes();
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
	.sees = OMH_SEES_CALLS | OMH_SEES_ALLOCATOR | OMH_SEES_CODE,
	.checkpointable = true,
	.open = patcher_open,
	.close = patcher_close,
	.self_test = patcher_self_test,
	.admit = patcher_admit,
};
