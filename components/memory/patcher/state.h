/* What the patcher's hooks and its survey share. */
#ifndef OMH_PATCHER_STATE_H
#define OMH_PATCHER_STATE_H

#include "components/memory/common/calls.h"
#include "object.h"

#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif

#pragma GCC visibility push(hidden)

/* The entry code has this size too. */
extern const bool omh_patcher_numbers[512];

static inline bool omh_patcher_hooks(long number)
{
	return (unsigned long)number < sizeof(omh_patcher_numbers) && omh_patcher_numbers[number];
}

/* While this is false the stubs only pass calls on. */
extern _Atomic bool omh_patcher_is_open;

/* Since the last omh_init, and for a cause that the user does not accept. */
extern _Atomic bool omh_patcher_is_blind;

/* As omh_hook_blind. */
static inline void omh_patcher_blind(const char *object, const char *why)
{
	if (omh_hook_blind(object, why))
		omh_patcher_is_blind = true;
}

/* Of the last mapping that this thread made with MAP_STACK. */
extern OMH_TLS uintptr_t omh_patcher_newest_stack_end;

/* Whether another hook library has taken one of libc's functions. */
extern _Atomic bool omh_patcher_has_neighbour;

/* Set before it is first true, and for good. */
extern struct omh_patcher {
	const struct omh_memory_component *component;
	void (*entry)(void);		       /* where each stub leads */
	struct omh_span libc, loader, syscall; /* the last is libc's function */
	struct omh_span sanitizer; /* whose own calls come where no subscriber may run */
	bool has_tsan;
} omh_patcher;

#pragma GCC visibility pop

#endif
