/* Whether a range is memory that a host cache or a watcher can keep. Not from a hook. */
#ifndef OMH_HOST_MEMORY_H
#define OMH_HOST_MEMORY_H

#include "private.h"

#define OMH_NOT_HOST_MEMORY 1

/*
 * 0 if it can, OMH_NOT_HOST_MEMORY if the range must be served uncached, or -EFAULT if some of it
 * is not mapped. Give the bytes that were asked for, not whole pages: a GPU runtime packs small
 * blocks into a page, and knows only those. It may call such a runtime, so hold no lock.
 */
int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end);

#endif
