/* The brackets around a patched system call. Hook context. */
#ifndef OMH_HOOK_H
#define OMH_HOOK_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* The entry code has this layout too. */
struct omh_patcher_frame {
	long result;
	unsigned ticket_count;
	unsigned state; /* from omh_call_before, or 0 */
	omh_ticket tickets[OMH_CALL_RANGES];
	struct omh_call call;
};
_Static_assert(offsetof(struct omh_patcher_frame, call) == 48, "as in the entry code");

/* Only with an audience does the first use vector registers. */
void omh_patcher_open_brackets(struct omh_patcher_frame *frame, bool has_audience);
void omh_patcher_end(const struct omh_patcher_frame *frame);
/* Makes the call inside its brackets, and tells the audience. It may use vector registers. */
long omh_patcher_make(const struct omh_call *call);
bool omh_patcher_overlaps_patches(uintptr_t start, size_t length);

#pragma GCC visibility pop

#endif
