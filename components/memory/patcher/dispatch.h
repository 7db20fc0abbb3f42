/* What runs in place of a patched system call. */
#ifndef OMH_DISPATCH_H
#define OMH_DISPATCH_H

#include "hook.h"

#pragma GCC visibility push(hidden)

/* Where each stub leads. It keeps the general registers and calls begin, which gives false if it
 * has the result already. Otherwise it makes the call itself, and then calls omh_patcher_end: a
 * function that returned across the system call would be mispredicted, at the cost of all the rest.
 * caller points to the return address of the site's function, if that has no frame. */
void omh_patcher_entry(void);
bool omh_patcher_begin(struct omh_patcher_frame *frame, const uint8_t *site,
		       const uint8_t *const *caller);
long omh_patcher_keeping_vectors(const struct omh_call *call,
				 long (*function)(const struct omh_call *call));

#pragma GCC visibility pop

#endif
