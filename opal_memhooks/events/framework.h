/* Choosing, proving and asking the memory components. */
#ifndef OMH_FRAMEWORK_H
#define OMH_FRAMEWORK_H

#include "private.h"

void omh_components_prepare(void);
/* Under the life-cycle lock. choose parses OMH_MEMORY, and is all that can fail. */
int omh_components_choose(const char *list);
void omh_components_open(void);
/* Opens the guards, if they are needed by now. This may start threads. */
void omh_components_open_guards(void);
/* The same for a new cache, watcher or subscriber, and warns if releases cannot all be seen. */
void omh_components_use(void);
void omh_components_close(void);
void omh_components_forked(void);
/* After the subscribers or the trace have changed. */
void omh_update_audience(void);

/* Whether releases of these pages will be seen. The region must be pending already. One that
 * will have a witness needs nothing of a guard. */
bool omh_components_admit(uintptr_t start, size_t length, bool has_witness);

/* Not zero while some component must be asked before each hit. Set before it admits anything. */
extern _Atomic uint32_t omh_settling;
void omh_components_settle_slowly(uintptr_t start, size_t length);

/*
 * Before a hit on these whole pages. An empty range will do to collect the releases that have
 * returned. Other threads' releases elsewhere neither delay it nor cost hits. With a length of
 * SIZE_MAX it waits while they go on, and then empties the caches.
 */
static inline void omh_components_settle(uintptr_t start, size_t length)
{
	if (__builtin_expect(atomic_load(&omh_settling) != 0, 0))
		omh_components_settle_slowly(start, length);
}

/* Gives OMH_LEVEL_*, and writes the sentence. Hook context. */
unsigned omh_level_read(char *cause, size_t size);

#endif
