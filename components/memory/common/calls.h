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

/* Set by uffd, whose watches can make an mremap fail. omh_call_releases calls it on the source. */
extern void (*_Atomic omh_call_lift)(uintptr_t start, size_t length);
/* Set by omh check, whose subscriber names the route. omh_call_releases shows it each call. */
extern void (*_Atomic omh_call_spy)(const struct omh_call *call);

/* Whether a write to a pinned page that was write-protected goes to a copy, as in Linux 5.9 to
 * 5.18. A component has it set when it opens. */
extern _Atomic bool omh_call_pins_are_copied;
void omh_call_study_kernel(void);

static inline bool omh_call_protects(const struct omh_call *call)
{
	return call->number == SYS_mprotect || call->number == SYS_pkey_mprotect;
}

/* Whether it takes shared pages from every mapping of them. */
static inline bool omh_call_removes(const struct omh_call *call)
{
	return (call->number == SYS_madvise && (int)call->args[2] == MADV_REMOVE) ||
	       (call->number == SYS_process_madvise && (int)call->args[3] == MADV_REMOVE);
}
/* After such a call: for a mapping of those pages that another thread made and cached meanwhile. */
void omh_call_after_removal(const struct omh_call *call);

/* Whether these eight bytes can be read without a fault. One system call. */
bool omh_call_can_read(const void *word);

/* Before the call: the ranges whose pages it may release. Returns how many. */
size_t omh_call_releases(const struct omh_call *call, struct omh_range ranges[OMH_CALL_RANGES]);
/* After it, with the kernel's result: whether it allocated, and what. For brk, the same thread
 * must have asked omh_call_releases before the call. */
bool omh_call_allocated(const struct omh_call *call, long result, struct omh_range *range);

#endif
