/*
 * Sees the memory system calls of every loaded object before they are made. Where one cannot be
 * patched, or code is generated, it calls the process blind. This file is the component's table.
 */
#include "config.h"

#include <sys/mman.h>
#include <unistd.h>

#include "code.h"
#include "dispatch.h"
#include "meddling.h"
#include "private.h"
#include "sanitizer.h"
#include "survey.h"

extern const struct omh_memory_component omh_memory_patcher;

static bool patcher_admit(uintptr_t start, size_t length)
{
	return omh_patches_can_be_trusted() && omh_sanitizer_admit(start, length);
}

static const char *patcher_open(void)
{
	const char *why;

	if (!omh_patcher.component) {
		omh_patcher.component = &omh_memory_patcher;
		omh_patcher.entry = omh_patcher_entry;
	}
	if ((why = omh_sanitizer_open()))
		return why;
	omh_code_open();
	omh_call_study_kernel();
	omh_patches_trust_anew();
	return omh_survey_open();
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
