/*
 * The last few regions that were ended by a release that bypassed libc. A cache with the usual
 * hooks would still hand those out. Forgetting one only lowers a count. Hook context, general
 * registers.
 */
#ifndef OMH_BYPASSED_H
#define OMH_BYPASSED_H

#include "private.h"

/* The slots that are in use, as bits. While it is zero, nothing below need be called. */
extern _Atomic uint64_t omh_bypassed;
extern _Atomic uint64_t omh_stale_prevented;

void omh_bypassed_add(uintptr_t start, size_t length);
/* For a release that any hook would see. */
void omh_bypassed_forget(uintptr_t start, uintptr_t end);
/* For a miss: counts it, if one of them covers the range. */
void omh_bypassed_count(uintptr_t start, uintptr_t end);

#endif
