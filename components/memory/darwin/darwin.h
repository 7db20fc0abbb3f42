/* Between the files of the darwin component. */
#ifndef OMH_DARWIN_H
#define OMH_DARWIN_H

#include <malloc/malloc.h>

#include "private.h"

#pragma GCC visibility push(hidden)

extern const struct omh_memory_component omh_memory_darwin;

/* ---- state.c ---- */

/* Hooks are never removed, and run before libSystem is ready. While false they only forward. */
extern atomic_bool omh_darwin_is_open;
/* The component's table, which is set before it first opens. */
extern const struct omh_memory_component *omh_darwin_self;

/* ---- zones.c ---- */

/* Patches each registered zone that is new, and checks the others. NULL, or why a zone's releases
 * cannot be seen. Any thread; does not call malloc. */
const char *omh_zones_patch(void);
/* The same, while open: a failure withdraws the component. */
bool omh_zones_refresh(void);
/* Returns once no thread is reading a zone that has been unregistered. */
void omh_zones_await_readers(void);
/* Keeps the hooks whole in children, also while the component is closed. As open. */
const char *omh_zones_watch_forks(void);

/* ---- system.c: all that the files above need from Mach and dyld ---- */

/* NULL, or why interposing cannot work for this copy of the library. */
const char *omh_darwin_prepare(void);
/* What the host gets when it calls name. Calls made from this library are never interposed. */
void *omh_darwin_host_function(const char *name);
unsigned omh_darwin_list_zones(malloc_zone_t *const **zones);
/* Makes the bytes writable. What to give to protect afterwards, or -1. */
int omh_darwin_unprotect(void *start, size_t length);
void omh_darwin_protect(void *start, size_t length, int protection);
/* Whether the kernel can take some of these pages with no call that is interposed. */
bool omh_darwin_may_lose(uintptr_t start, size_t length);

#pragma GCC visibility pop

#endif
