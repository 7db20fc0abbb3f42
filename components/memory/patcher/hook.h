/* What runs in place of a patched system call. */
#ifndef OMH_HOOK_H
#define OMH_HOOK_H

#include "../linux/calls.h"
#include "code.h"

#pragma GCC visibility push(hidden)

/* The entry code has this size too. */
extern const bool omh_patcher_numbers[512];
/* While this is false the stubs only pass calls on. The rest is set before, and for good. */
extern _Atomic bool omh_patcher_is_open;
extern struct omh_span omh_patcher_libc, omh_patcher_loader;
extern bool omh_patcher_has_tsan;

static inline bool omh_patcher_hooks(long number)
{
	return (unsigned long)number < sizeof(omh_patcher_numbers) && omh_patcher_numbers[number];
}

/* Where each stub leads. It keeps the general registers, and calls the next function. */
void omh_patcher_entry(void);
long omh_patcher_call(const struct omh_call *call, const uint8_t *site);
long omh_patcher_keeping_vectors(const struct omh_call *call,
				 long (*function)(const struct omh_call *call));

/* Makes the call, with no hook. */
long omh_patcher_pass(const struct omh_call *call);
/* In patcher.c: an mprotect of libc's code, and the loader's of an object that it has relocated. */
long omh_patcher_protect_libc(const struct omh_call *call);
long omh_patcher_protect_loaded(const struct omh_call *call);

#pragma GCC visibility pop

extern const struct omh_memory_component omh_memory_patcher;

#endif
