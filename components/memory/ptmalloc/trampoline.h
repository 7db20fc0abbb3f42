/* Ways into glibc's allocator that pass over its hook variables. Not from a hook. */
#ifndef OMH_TRAMPOLINE_H
#define OMH_TRAMPOLINE_H

#include <stdbool.h>
#include <stddef.h>

/*
 * For each of glibc's functions, a trampoline: a way in that finds its hook variable unset. All or
 * none: false where the code is unfamiliar or a page cannot be made executable. count is at
 * most 16.
 */
bool omh_trampolines_make(size_t count, void *const entries[], void *const variables[],
			  void *trampolines[]);

#endif
