/* What keeps the watches out of the way of the calls that hooks see. */
#ifndef OMH_AROUND_H
#define OMH_AROUND_H

#include "components/memory/common/calls.h"

extern const struct omh_call_guard omh_uffd_around_calls;

/* Whether each new mapping is watched, for subscribers. */
extern _Atomic bool omh_uffd_watches_all;

/*
 * Around reading a mapping's bounds and watching them. A watch on bounds that have changed
 * meanwhile would split a mapping, and mremap fails on that. Not from a hook. False if another
 * thread's turn does not end.
 */
bool omh_uffd_hold_bounds(void);
void omh_uffd_free_bounds(void);
void omh_uffd_around_forked(void);

#endif
