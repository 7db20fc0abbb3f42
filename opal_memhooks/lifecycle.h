/* init, finalize and fork, and the lock that orders them against everything else that is rare. */
#ifndef OMH_LIFECYCLE_H
#define OMH_LIFECYCLE_H

#include <stdbool.h>

void omh_lock(void);
void omh_unlock(void);
/* Takes the lock, unless it fails: before omh_init, or inside a callback. */
int omh_enter(const char *function);

/* Whether omh_os_barrier() worked at omh_init. */
bool omh_has_barrier(void);

#endif
