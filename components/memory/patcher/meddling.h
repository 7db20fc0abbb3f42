/* The calls that need more than their brackets. Each makes the call and gives its result. */
#ifndef OMH_MEDDLING_H
#define OMH_MEDDLING_H

#include "components/memory/common/calls.h"

#pragma GCC visibility push(hidden)

/* An mprotect of libc's code. */
long omh_patcher_protect_libc(const struct omh_call *call);
/* The loader's mmap, and its munmap of a patched object. */
long omh_patcher_load(const struct omh_call *call);
long omh_patcher_unload(const struct omh_call *call);
/* Any other call that may take patched pages. */
long omh_patcher_touch_code(const struct omh_call *call);
long omh_patcher_set_up_ring(const struct omh_call *call);

/* For each miss: false while one of those is at work on patched code, or if that has changed. */
bool omh_patches_can_be_trusted(void);
/* After a survey of everything. */
void omh_patches_trust_anew(void);

#pragma GCC visibility pop

#endif
