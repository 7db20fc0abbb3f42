/*
 * The threads that are inside a miss of libfabric. 2.6 takes a tree node from its cache's free list
 * there without a lock, so no other thread may sweep meanwhile.
 */
#ifndef OMH_BRIDGE_LIBFABRIC_MISSES_H
#define OMH_BRIDGE_LIBFABRIC_MISSES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define OMH_MISS_SLOTS 64
/* A registration that is not for the cache has no end that we see, so each miss expires. */
#define OMH_MISS_SECONDS 2

/* When each expires, or 0. The caller serialises all but omh_miss_end. */
struct omh_misses {
	_Atomic int64_t expiries[OMH_MISS_SLOTS];
};

struct omh_miss {
	_Atomic int64_t *slot;
	int64_t expiry;
};

/* Enters this thread's miss, and tells whether it is the only one. */
static inline bool omh_miss_begin(struct omh_misses *all, struct omh_miss *miss)
{
	struct timespec time;
	bool is_alone = true;
	int64_t now;

	clock_gettime(CLOCK_MONOTONIC, &time);
	now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
	/* With none free, the newest miss stands for an older one too. */
	*miss = (struct omh_miss){ all->expiries, now + (int64_t)OMH_MISS_SECONDS * 1000000000 };
	for (_Atomic int64_t *slot = all->expiries; slot < all->expiries + OMH_MISS_SLOTS; slot++) {
		if (*slot > now)
			is_alone = false;
		else
			miss->slot = slot;
	}
	*miss->slot = miss->expiry;
	return is_alone;
}

static inline void omh_miss_end(struct omh_miss *miss)
{
	/* Unless it expired, and another thread has the slot. */
	if (miss->slot)
		atomic_compare_exchange_strong(miss->slot, &miss->expiry, 0);
	miss->slot = NULL;
}

#endif
