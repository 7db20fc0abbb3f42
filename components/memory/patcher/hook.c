/*
 * The brackets around each patched system call. Hook context. General registers only,
 * except under omh_patcher_keeping_vectors.
 */
#include "hook.h"

#include <sys/mman.h>

#include "patches.h"
#include "private.h"
#include "sanitizer.h"

static long pass(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	return omh_syscall(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

void omh_patcher_open_brackets(struct omh_patcher_frame *frame, bool has_audience)
{
	struct omh_range ranges[OMH_CALL_RANGES];

	frame->ticket_count = (unsigned)omh_call_releases(&frame->call, ranges);
	for (size_t i = 0; i < frame->ticket_count; i++) {
		const struct omh_range *range = &ranges[i];

		if (has_audience)
			frame->tickets[i] = omh_hook_release_begin(omh_patcher.component,
								   range->start, range->length,
								   range->flags | omh_call_origin);
		else
			frame->tickets[i] = omh_hook_release_begin_lean(
				range->start, range->length, range->flags | omh_call_origin);
	}
	frame->state = omh_call_before(&frame->call, ranges, frame->ticket_count);
}

OMH_UNINSTRUMENTED void omh_patcher_end(const struct omh_patcher_frame *frame)
{
	if (frame->state)
		omh_call_after(&frame->call, frame->result, frame->state);
	for (size_t i = 0; i < frame->ticket_count; i++)
		omh_hook_release_end(frame->tickets[i]);
	if (frame->call.number == SYS_mmap && frame->call.args[3] & MAP_STACK)
		omh_patcher_newest_stack_end = (uintptr_t)frame->result + frame->call.args[1];
}

long omh_patcher_make(const struct omh_call *call)
{
	struct omh_patcher_frame frame;
	struct omh_range range;

	/* Word by word, or the compiler may call memcpy, which uses vector registers. */
	frame.call.number = call->number;
	for (size_t i = 0; i < sizeof(call->args) / sizeof(*call->args); i++)
		((volatile uintptr_t *)frame.call.args)[i] = call->args[i];
	omh_patcher_open_brackets(&frame, true);
	frame.result = pass(call);
	omh_patcher_end(&frame);
	if (omh_call_allocated(call, frame.result, &range))
		omh_hook_alloc(range.start, range.length, range.flags);
	return frame.result;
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
