/* Events, from components to the region sets, the trace and the subscribers. Hook context. */
#ifndef OMH_DISPATCHER_H
#define OMH_DISPATCHER_H

#include "regions/mark.h"

#define OMH_SUBSCRIBERS 64

/*
 * Sequentially consistent throughout: a hook counts itself in running and then reads active, while
 * unsubscribe clears active and then reads running. One of them sees the other.
 */
struct omh_channel {
	_Atomic uint64_t active;
	_Atomic uint64_t taken; /* also those that unsubscribe is waiting for */
	struct omh_subscriber {
		omh_event_fn *fn;
		void *arg;
		_Atomic unsigned running;
	} subscribers[OMH_SUBSCRIBERS];
};

extern struct omh_channel omh_releases, omh_allocations;

/* The component whose self-test is running, or NULL. */
extern _Atomic(const struct omh_memory_component *) omh_probed;

extern _Atomic uint64_t omh_malloc_releases, omh_malloc_released_bytes;

/* Marks the regions of every set. General registers only. */
void omh_invalidate(const struct omh_release *release);
void omh_trace_invalidation(const struct omh_region *region, unsigned flags);

#endif
