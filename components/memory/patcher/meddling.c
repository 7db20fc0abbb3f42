/*
 * Answers the calls that bring new code or a ring, or change the code that is patched. In hooks
 * that have saved the vector registers.
 */
#include "meddling.h"

#include <errno.h>
#include <time.h>

#include "entries.h"
#include "hook.h"
#include "loading.h"
#include "patches.h"
#include "private.h"
#include "survey.h"
#include "unseen.h"

#define PATIENCE_SECONDS 2

/* Odd from when someone makes libc's code writable until it has been surveyed again. */
static _Atomic unsigned rewrites;
static _Atomic time_t rewrite_began;
/* They differ while a call takes pages of patched code, until those have been patched again. */
static _Atomic unsigned discards_begun, discards_ended;

static void lose_if(const char *why)
{
	if (why)
		omh_hook_lost(omh_patcher.component, why);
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
		/* Pairs with the loads in omh_patches_can_be_trusted(). */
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

/* Under the loader's lock. No code of an object can run before its last segment is mapped. */
long omh_patcher_load(const struct omh_call *call)
{
	const int saved = errno;
	const long result = omh_patcher_make(call);
	const struct omh_object *object =
		result < 0 ? NULL : omh_loading_follow(call, (uintptr_t)result);

	if (object)
		lose_if(omh_survey_loaded(object));
	errno = saved;
	return result;
}

long omh_patcher_set_up_ring(const struct omh_call *call)
{
	const long result = omh_patcher_make(call);

	if (result >= 0)
		omh_unseen_after_ring(call);
	return result;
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
	/* Both counts pair with the loads in omh_patches_can_be_trusted(). */
	atomic_fetch_add(&discards_begun, 1);
	omh_hook_doubt();
	lose_if(omh_survey_around(call, &result));
	atomic_fetch_add(&discards_ended, 1);
	errno = saved;
	return result;
}

void omh_patches_trust_anew(void)
{
	atomic_store(&rewrites, 0);
}

bool omh_patches_can_be_trusted(void)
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
		return true;
	/* Unless an announced rewrite began meanwhile, whose mprotect is a barrier. */
	if (atomic_load(&rewrites) == seen && atomic_load(&discards_begun) == discards)
		lose_if("libc's memory functions were rewritten unannounced, by a debugger or a hook library");
	return false;
}
