/*
 * A lock for a cache that hooks must update. A hook never waits for it, since the holder may need
 * malloc's locks. It leaves its range, and whoever enters next drops that range first.
 */
#ifndef OMH_BRIDGE_GATE_H
#define OMH_BRIDGE_GATE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OMH_GATE_SLOTS 64

struct omh_gate {
	pthread_mutex_t lock;
	_Atomic uint64_t claimed, filled; /* a bit for each slot */
	atomic_bool overflowed;
	struct omh_gate_range {
		void *addr;
		size_t length;
	} slots[OMH_GATE_SLOTS];
};

/* The gate must be zeroed. Gives 0 or -errno. */
int omh_gate_init(struct omh_gate *gate);
void omh_gate_lock(struct omh_gate *gate);
void omh_gate_unlock(struct omh_gate *gate);
/* Hook context. True with the lock held, or false with the range left for omh_gate_drain. */
bool omh_gate_lock_or_defer(struct omh_gate *gate, void *addr, size_t length);
/* With the lock held, also in hook context. After an overflow it drops all of memory. */
void omh_gate_drain(struct omh_gate *gate, void (*drop)(void *arg, void *addr, size_t length),
		    void *arg);

#endif
