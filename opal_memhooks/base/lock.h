/* The lock that orders init, finalize and fork against everything else that is rare. */
#ifndef OMH_LOCK_H
#define OMH_LOCK_H

#include "private.h"

void omh_lock(void);
bool omh_try_lock(void);
void omh_unlock(void);
/* Takes the lock, unless it fails: before omh_init, or inside a callback. */
int omh_enter(const char *function);
/* Under the lock: the calls of omh_init that no omh_finalize has matched. */
extern size_t omh_inits;

/* Hook context. */
bool omh_in_callback(void);
/* -EDEADLK, with the sentence. */
int omh_refuse_callback(const char *function);

#endif
