/* Giving freed memory back with no miss: in a call, in the library's thread, and before a fork. */
#ifndef OMH_PROGRESS_H
#define OMH_PROGRESS_H

#include "cache/cache.h"

/* For each cache with OMH_CACHE_BACKGROUND, when it is created and on its misses, since a fork's
 * child has no thread. The thread ends by itself once no cache wants it. */
int omh_background_start(void);

/* The fork handlers' parts. before comes ahead of the life-cycle lock, since it calls dereg. */
void omh_caches_before_fork(void);
void omh_caches_after_fork(bool in_child);

#endif
