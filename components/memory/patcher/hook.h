/* What runs in place of a patched system call. */
#ifndef OMH_HOOK_H
#define OMH_HOOK_H

#include "code.h"
#include "components/memory/common/calls.h"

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

/* The entry code has this layout too. */
struct omh_patcher_frame {
	long result;
	unsigned ticket_count;
	unsigned state; /* from omh_call_before, or 0 */
	omh_ticket tickets[OMH_CALL_RANGES];
	struct omh_call call;
};
_Static_assert(offsetof(struct omh_patcher_frame, call) == 48, "as in the entry code");

/* Where each stub leads. It keeps the general registers and calls begin, which gives false if it
 * has the result already. Otherwise it makes the call itself, and then calls end: a function that
 * returned across the system call would be mispredicted, at the cost of all the rest. */
void omh_patcher_entry(void);
bool omh_patcher_begin(struct omh_patcher_frame *frame, const uint8_t *site);
void omh_patcher_end(const struct omh_patcher_frame *frame);
long omh_patcher_keeping_vectors(const struct omh_call *call,
				 long (*function)(const struct omh_call *call));

/* Makes the call inside its brackets, and tells the audience. It may use vector registers. */
long omh_patcher_make(const struct omh_call *call);
/* In patcher.c: an mprotect of libc's code, and the loader's of an object that it has relocated. */
long omh_patcher_protect_libc(const struct omh_call *call);
long omh_patcher_protect_loaded(const struct omh_call *call);
/* There too: the loader's munmap of a patched object, and any other call that may take patches. */
long omh_patcher_unload(const struct omh_call *call);
long omh_patcher_touch_code(const struct omh_call *call);
bool omh_patcher_overlaps_patches(uintptr_t start, size_t length);

#pragma GCC visibility pop

extern const struct omh_memory_component omh_memory_patcher;

#endif
