/* What each Linux memory system call releases and allocates. Hook context, general registers. */
#ifndef OMH_CALLS_H
#define OMH_CALLS_H

#include <sys/mman.h>
#include <sys/syscall.h>

#include "private.h"

#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif
#ifndef SYS_pkey_mprotect
#ifdef __x86_64__
#define SYS_pkey_mprotect 329
#else
#define SYS_pkey_mprotect 288
#endif
#endif

struct omh_call {
	long number; /* SYS_* */
	uintptr_t args[6];
};

struct omh_range {
	uintptr_t start;
	size_t length;
	unsigned flags; /* OMH_EVENT_* */
};

#define OMH_CALL_RANGES 8

/* Set by omh check, whose subscriber names the route. omh_call_releases shows it each call. */
extern void (*_Atomic omh_call_spy)(const struct omh_call *call);
/* OMH_HOOK_BYPASS or OMH_HOOK_BY_MALLOC, of the call that the patcher is showing it in this thread.
 */
extern OMH_TLS unsigned omh_call_origin;

/* Whether a write to a pinned page that was write-protected goes to a copy, as in Linux 5.9 to
 * 5.18. A component has it set when it opens. */
extern _Atomic bool omh_call_pins_are_copied;
void omh_call_study_kernel(void);

static inline bool omh_call_protects(const struct omh_call *call)
{
	return call->number == SYS_mprotect || call->number == SYS_pkey_mprotect;
}

/* Of an mmap. */
static inline bool omh_call_maps_anonymous(const struct omh_call *call)
{
	return (call->args[3] & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_ANONYMOUS;
}

/* Whether these eight bytes can be read without a fault. One system call. */
bool omh_call_can_read(const void *word);

/* Before the call: the ranges whose pages it may release. Returns how many. */
size_t omh_call_releases(const struct omh_call *call, struct omh_range ranges[OMH_CALL_RANGES]);
/*
 * A hook opens a bracket for each of those ranges, and then calls before. After the call, and
 * before it ends the brackets, it gives after the kernel's result and the value of before, which is
 * never 0. While there is no guard, a munmap or an MADV_DONTNEED needs neither.
 */
unsigned omh_call_before(const struct omh_call *call, const struct omh_range *ranges, size_t count);
void omh_call_after(const struct omh_call *call, long result, unsigned state);

/* What the kernel's guard does at those two points. Its state must fit OMH_CALL_GUARD_STATE. */
#define OMH_CALL_GUARD_STATE 0xffu
struct omh_call_guard {
	unsigned (*before)(const struct omh_call *call, const struct omh_range *ranges,
			   size_t count);
	void (*after)(const struct omh_call *call, long result, unsigned state);
};
/* Once set it stays, since a call may be between the two. */
extern const struct omh_call_guard *_Atomic omh_call_guard;

/* After the call, with the kernel's result: whether it allocated, and what. For brk, the same
 * thread must have asked omh_call_releases before the call. */
bool omh_call_allocated(const struct omh_call *call, long result, struct omh_range *range);

#endif
