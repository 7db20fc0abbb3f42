/* Hook context. General registers only, except under omh_patcher_keeping_vectors. */
#include "hook.h"

#include <sys/mman.h>

#include "sanitizer.h"
#include "syscall.h"

#define STACK_KEPT ((size_t)256 << 10)

const bool omh_patcher_numbers[512] = {
	[SYS_brk] = true,
	[SYS_madvise] = true,
	[SYS_mmap] = true,
	[SYS_mprotect] = true,
	[SYS_mremap] = true,
	[SYS_munmap] = true,
	[SYS_process_madvise] = true,
	[SYS_remap_file_pages] = true,
	[SYS_shmat] = true,
	[SYS_shmdt] = true,
};
_Atomic bool omh_patcher_is_open;
struct omh_span omh_patcher_libc, omh_patcher_loader;
bool omh_patcher_has_tsan;

OMH_UNINSTRUMENTED long omh_patcher_pass(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	return omh_syscall(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline long bracket(const struct omh_call *call, bool has_audience)
{
	struct omh_range ranges[OMH_CALL_RANGES];
	omh_ticket tickets[OMH_CALL_RANGES];
	size_t count = omh_call_releases(call, ranges);
	long result;

	for (size_t i = 0; i < count; i++) {
		const struct omh_range *range = &ranges[i];

		tickets[i] = has_audience
				     ? omh_hook_release_begin(&omh_memory_patcher, range->start,
							      range->length, range->flags)
				     : omh_hook_release_begin_lean(range->start, range->length,
								   range->flags);
	}
	result = omh_patcher_pass(call);
	while (count)
		omh_hook_release_end(tickets[--count]);
	return result;
}

static long tell_audience(const struct omh_call *call)
{
	long result = bracket(call, true);
	struct omh_range range;

	if (omh_call_allocated(call, result, &range))
		omh_hook_alloc(range.start, range.length, range.flags);
	return result;
}

/* Releases nothing, but announces code that may come to bypass the sites. */
static long protect(const struct omh_call *call, const uint8_t *site)
{
	uintptr_t start = call->args[0], end = start + call->args[1];

	if (start < (uintptr_t)omh_patcher_libc.end && end > (uintptr_t)omh_patcher_libc.start)
		return omh_patcher_keeping_vectors(call, omh_patcher_protect_libc);
	if (omh_span_has(omh_patcher_loader, site) && (int)call->args[2] == PROT_READ)
		return omh_patcher_keeping_vectors(call, omh_patcher_protect_loaded);
	return omh_patcher_pass(call);
}

/* The first that glibc releases in an exiting thread is the stack just below its own frame. */
OMH_UNINSTRUMENTED static bool is_exiting(const struct omh_call *call)
{
	static OMH_TLS bool has_dropped_stack;

	if (call->number == SYS_madvise &&
	    (uintptr_t)call - (call->args[0] + call->args[1]) < STACK_KEPT)
		has_dropped_stack = true;
	return has_dropped_stack;
}

OMH_UNINSTRUMENTED long omh_patcher_call(const struct omh_call *call, const uint8_t *site)
{
	/* Pairs with the store in patcher_open(). */
	if (!atomic_load_explicit(&omh_patcher_is_open, memory_order_acquire))
		return omh_patcher_pass(call);
	/* ThreadSanitizer has let go of such a thread, and instrumented code would crash in it. */
	if (omh_patcher_has_tsan && is_exiting(call))
		return OMH_IS_INSTRUMENTED ? omh_patcher_pass(call) : bracket(call, false);
	if (call->number == SYS_mprotect)
		return protect(call, site);
	if (atomic_load_explicit(&omh_hook_audience, memory_order_relaxed))
		return omh_patcher_keeping_vectors(call, tell_audience);
	return bracket(call, false);
}
