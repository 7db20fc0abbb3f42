/* What each Linux memory system call releases and allocates. Hook context, general registers. */
#ifndef OMH_CALLS_H
#define OMH_CALLS_H

#include <sys/syscall.h>

#include "component.h"

#ifndef SYS_process_madvise
#define SYS_process_madvise 440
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

/* Before the call: the ranges whose pages it may release. Returns how many. */
size_t omh_call_releases(const struct omh_call *call, struct omh_range ranges[OMH_CALL_RANGES]);
/* After it, with the kernel's result: whether it allocated, and what. For brk, the same thread
 * must have asked omh_call_releases before the call. */
bool omh_call_allocated(const struct omh_call *call, long result, struct omh_range *range);

#endif
