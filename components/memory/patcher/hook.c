/*
 * What runs before and after each patched system call. Hook context. General registers only,
 * except under omh_patcher_keeping_vectors.
 */
#include "hook.h"

#include <sys/mman.h>

#include "patches.h"
#include "private.h"
#include "sanitizer.h"

#define STACK_KEPT ((size_t)256 << 10)

const bool omh_patcher_numbers[512] = {
	[SYS_brk] = true,	    [SYS_madvise] = true,	  [SYS_mmap] = true,
	[SYS_mprotect] = true,	    [SYS_mremap] = true,	  [SYS_munmap] = true,
	[SYS_pkey_mprotect] = true, [SYS_process_madvise] = true, [SYS_remap_file_pages] = true,
	[SYS_shmat] = true,	    [SYS_shmdt] = true,
};
_Atomic bool omh_patcher_is_open;
struct omh_span omh_patcher_libc, omh_patcher_loader;
bool omh_patcher_has_tsan;

static long pass(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	return omh_syscall(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline void open_brackets(struct omh_patcher_frame *frame, bool has_audience)
{
	struct omh_range ranges[OMH_CALL_RANGES];

	frame->ticket_count = (unsigned)omh_call_releases(&frame->call, ranges);
	for (size_t i = 0; i < frame->ticket_count; i++) {
		const struct omh_range *range = &ranges[i];

		if (has_audience)
			frame->tickets[i] = omh_hook_release_begin(
				&omh_memory_patcher, range->start, range->length, range->flags);
		else
			frame->tickets[i] = omh_hook_release_begin_lean(range->start, range->length,
									range->flags);
	}
	frame->state = omh_call_before(&frame->call, ranges, frame->ticket_count);
}

OMH_UNINSTRUMENTED void omh_patcher_end(const struct omh_patcher_frame *frame)
{
	if (frame->state)
		omh_call_after(&frame->call, frame->result, frame->state);
	for (size_t i = 0; i < frame->ticket_count; i++)
		omh_hook_release_end(frame->tickets[i]);
}

long omh_patcher_make(const struct omh_call *call)
{
	struct omh_patcher_frame frame;
	struct omh_range range;

	/* Word by word, or the compiler may call memcpy, which uses vector registers. */
	frame.call.number = call->number;
	for (size_t i = 0; i < sizeof(call->args) / sizeof(*call->args); i++)
		((volatile uintptr_t *)frame.call.args)[i] = call->args[i];
	open_brackets(&frame, true);
	frame.result = pass(call);
	omh_patcher_end(&frame);
	if (omh_call_allocated(call, frame.result, &range))
		omh_hook_alloc(range.start, range.length, range.flags);
	return frame.result;
}

typedef long handler(const struct omh_call *call);

/* It may announce code that would bypass the sites. */
static handler *mprotect_handler(const struct omh_call *call, const uint8_t *site)
{
	uintptr_t start = call->args[0], end = start + call->args[1];

	if (start < (uintptr_t)omh_patcher_libc.end && end > (uintptr_t)omh_patcher_libc.start)
		return omh_patcher_protect_libc;
	if (omh_span_has(omh_patcher_loader, site) && (int)call->args[2] == PROT_READ)
		return omh_patcher_protect_loaded;
	return NULL;
}

OMH_UNINSTRUMENTED bool omh_patcher_overlaps_patches(uintptr_t start, size_t length)
{
	for (size_t i = atomic_load_explicit(&omh_patched_texts_used, memory_order_relaxed); i--;) {
		const struct omh_patched_text *text = &omh_patched_texts[i];

		if (start < atomic_load_explicit(&text->end, memory_order_relaxed) &&
		    start + length > atomic_load_explicit(&text->start, memory_order_relaxed))
			return true;
	}
	return false;
}

/* A quick look at the arguments; the handler takes a closer one. */
static bool may_take_patches(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	switch (call->number) {
	case SYS_mmap:
		return args[3] & MAP_FIXED && omh_patcher_overlaps_patches(args[0], args[1]);
	case SYS_mremap:
		return omh_patcher_overlaps_patches(args[0], args[1]) ||
		       (args[3] & MREMAP_FIXED && omh_patcher_overlaps_patches(args[4], args[2]));
	case SYS_madvise:
	case SYS_munmap:
		return omh_patcher_overlaps_patches(args[0], args[1]);
	default:
		return call->number == SYS_process_madvise || call->number == SYS_shmat;
	}
}

/* NULL for a call that needs only its brackets. */
static handler *choose_handler(const struct omh_call *call, const uint8_t *site)
{
	handler *chosen = call->number == SYS_mprotect ? mprotect_handler(call, site) : NULL;

	if (chosen)
		return chosen;
	if (may_take_patches(call))
		return omh_patcher_touch_code;
	return atomic_load_explicit(&omh_hook_audience, memory_order_relaxed) ? omh_patcher_make
									      : NULL;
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

OMH_UNINSTRUMENTED __attribute__((noinline)) static bool begin_any(struct omh_patcher_frame *frame,
								   const uint8_t *site)
{
	const struct omh_call *call = &frame->call;
	handler *slow = NULL;

	frame->ticket_count = frame->state = 0;
	if (call->number == SYS_munmap &&
	    omh_patcher_overlaps_patches(call->args[0], call->args[1]) &&
	    omh_span_has(omh_patcher_loader, site)) {
		slow = omh_patcher_unload;
	} else if (!atomic_load_explicit(&omh_patcher_is_open, memory_order_acquire)) {
		return true; /* the load pairs with the store in patcher_open() */
	} else if (omh_patcher_has_tsan && is_exiting(call)) {
		/* ThreadSanitizer has let go of this thread: instrumented code would crash. */
		if (OMH_IS_INSTRUMENTED)
			return true;
	} else {
		slow = choose_handler(call, site);
	}
	if (slow)
		frame->result = omh_patcher_keeping_vectors(call, slow);
	else
		open_brackets(frame, false);
	return !slow;
}

/* The two common releases need no look at their arguments, and no stack for it. */
OMH_UNINSTRUMENTED bool omh_patcher_begin(struct omh_patcher_frame *frame, const uint8_t *site)
{
	const struct omh_call *call = &frame->call;

	if ((call->number != SYS_munmap &&
	     (call->number != SYS_madvise || call->args[2] != MADV_DONTNEED)) ||
	    !atomic_load_explicit(&omh_patcher_is_open, memory_order_acquire) ||
	    omh_patcher_has_tsan || atomic_load_explicit(&omh_call_guard, memory_order_relaxed) ||
	    atomic_load_explicit(&omh_hook_audience, memory_order_relaxed) ||
	    omh_patcher_overlaps_patches(call->args[0], call->args[1]))
		return begin_any(frame, site);
	frame->ticket_count = 1;
	frame->state = 0;
	frame->tickets[0] = omh_hook_release_begin_lean(
		call->args[0], call->args[1],
		OMH_EVENT_IN_ALLOCATOR | (call->number == SYS_madvise ? OMH_HOOK_STAYS_MAPPED : 0));
	return true;
}
