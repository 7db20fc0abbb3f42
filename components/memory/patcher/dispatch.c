/*
 * Decides what each patched system call needs. Hook context. General registers only, except under
 * omh_patcher_keeping_vectors.
 */
#include "dispatch.h"

#include <sys/shm.h>

#include "meddling.h"
#include "sanitizer.h"
#include "unseen.h"

#define STACK_KEPT ((size_t)256 << 10)

typedef long handler(const struct omh_call *call);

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

static bool makes_code(const struct omh_call *call)
{
	if (call->number == SYS_shmat)
		return call->args[2] & SHM_EXEC;
	return (call->number == SYS_mmap || omh_call_protects(call)) && call->args[2] & PROT_EXEC;
}

static long before_code(const struct omh_call *call)
{
	omh_unseen_before_code(call);
	return 0;
}

/* NULL for a call that needs only its brackets. */
static handler *choose_handler(const struct omh_call *call, const uint8_t *site)
{
	const bool is_loaders = omh_span_has(omh_patcher.loader, site);
	const uintptr_t start = call->args[0], end = start + call->args[1];

	if (is_loaders && call->number == SYS_mmap)
		return omh_patcher_load;
	if (call->number == SYS_io_uring_setup)
		return omh_patcher_set_up_ring;
	if (!is_loaders && makes_code(call))
		omh_patcher_keeping_vectors(call, before_code);
	/* It may announce code that would bypass the sites. */
	if (call->number == SYS_mprotect && start < (uintptr_t)omh_patcher.libc.end &&
	    end > (uintptr_t)omh_patcher.libc.start)
		return omh_patcher_protect_libc;
	if (may_take_patches(call))
		return omh_patcher_touch_code;
	if (omh_span_has(omh_patcher.sanitizer, site))
		return NULL;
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

/*
 * For the counts of who releases memory. Only libc's wrappers of malloc's three calls have no
 * frame. Another library's hook hides their caller, and malloc is then the likeliest.
 */
static inline unsigned origin_of(long number, const uint8_t *site, const uint8_t *const *caller)
{
	const unsigned by_malloc =
		number == SYS_munmap || number == SYS_madvise || number == SYS_brk
			? OMH_HOOK_BY_MALLOC
			: 0;

	if (!omh_span_has(omh_patcher.libc, site))
		return number == SYS_brk			? by_malloc
		       : omh_span_has(omh_patcher.loader, site) ? 0
								: OMH_HOOK_BYPASS;
	if (omh_span_has(omh_patcher.syscall, site))
		return atomic_load_explicit(&omh_patcher_has_neighbour, memory_order_relaxed)
			       ? by_malloc
			       : OMH_HOOK_BYPASS;
	return by_malloc && (atomic_load_explicit(&omh_patcher_has_neighbour,
						  memory_order_relaxed) ||
			     omh_span_has(omh_patcher.libc, *caller))
		       ? by_malloc
		       : 0;
}

OMH_UNINSTRUMENTED __attribute__((noinline)) static bool
begin_any(struct omh_patcher_frame *frame, const uint8_t *site, const uint8_t *const *caller)
{
	const struct omh_call *call = &frame->call;
	handler *slow = NULL;

	frame->ticket_count = frame->state = 0;
	if (call->number == SYS_munmap &&
	    omh_patcher_overlaps_patches(call->args[0], call->args[1]) &&
	    omh_span_has(omh_patcher.loader, site)) {
		slow = omh_patcher_unload;
	} else if (!atomic_load_explicit(&omh_patcher_is_open, memory_order_acquire)) {
		return true; /* the load pairs with the store in open_and_survey() */
	} else if (omh_patcher.has_tsan && is_exiting(call)) {
		/* ThreadSanitizer has let go of this thread: instrumented code would crash. */
		if (OMH_IS_INSTRUMENTED)
			return true;
	} else {
		slow = choose_handler(call, site);
	}
	omh_call_origin = origin_of(call->number, site, caller);
	if (slow)
		frame->result = omh_patcher_keeping_vectors(call, slow);
	else
		omh_patcher_open_brackets(frame, false);
	return !slow;
}

/* New anonymous memory that holds no code releases nothing, whoever asks for it. */
OMH_UNINSTRUMENTED static inline bool is_plain_mmap(const struct omh_call *call,
						    const uint8_t *site)
{
	return call->number == SYS_mmap && !(call->args[2] & PROT_EXEC) &&
	       (call->args[3] & (MAP_ANONYMOUS | MAP_FIXED)) == MAP_ANONYMOUS &&
	       !omh_span_has(omh_patcher.loader, site);
}

/* That and the two common releases need no closer look at their arguments, and no stack for it. */
OMH_UNINSTRUMENTED bool omh_patcher_begin(struct omh_patcher_frame *frame, const uint8_t *site,
					  const uint8_t *const *caller)
{
	const struct omh_call *call = &frame->call;

	if (!atomic_load_explicit(&omh_patcher_is_open, memory_order_acquire) ||
	    omh_patcher.has_tsan || atomic_load_explicit(&omh_call_guard, memory_order_relaxed) ||
	    atomic_load_explicit(&omh_hook_audience, memory_order_relaxed))
		return begin_any(frame, site, caller);
	if (is_plain_mmap(call, site)) {
		frame->ticket_count = 0;
		frame->state = omh_call_before(call, NULL, 0);
		return true;
	}
	if ((call->number != SYS_munmap &&
	     (call->number != SYS_madvise || call->args[2] != MADV_DONTNEED)) ||
	    omh_patcher_overlaps_patches(call->args[0], call->args[1]))
		return begin_any(frame, site, caller);
	frame->ticket_count = 1;
	frame->state = 0;
	frame->tickets[0] = omh_hook_release_begin_lean(
		call->args[0], call->args[1],
		OMH_EVENT_IN_ALLOCATOR | origin_of(call->number, site, caller) |
			(call->number == SYS_madvise ? OMH_HOOK_STAYS_MAPPED : 0));
	return true;
}
