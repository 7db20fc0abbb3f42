/* libc's memory functions, and whether anybody has written over their first bytes. */
#ifndef OMH_ENTRIES_H
#define OMH_ENTRIES_H

#include "code.h"

#define OMH_ENTRIES 14

#pragma GCC visibility push(hidden)

/* All but the first make a system call themselves. */
extern const char *const omh_entry_names[OMH_ENTRIES];
/* In this library's own libc; empty where that lacks one. Set once, by the first survey. */
extern struct omh_span omh_entries[OMH_ENTRIES];

void omh_entries_find(const struct omh_object *object, struct omh_span spans[OMH_ENTRIES]);
/* Where a function leads if it begins with a jump, or NULL. */
const uint8_t *omh_entry_target(size_t index);
/* Whether another hook library is between the steps of a patch. */
bool omh_entries_are_half_patched(void);

void omh_entries_memorise(void);
/* Whether they begin as memorised, but for breakpoints that bypass no patch. */
bool omh_entries_are_unchanged(void);

#pragma GCC visibility pop

#endif
