#include "gate.h"

int omh_gate_init(struct omh_gate *gate)
{
	pthread_mutexattr_t attributes;
	int error = pthread_mutexattr_init(&attributes);

	if (error)
		return -error;
#ifdef __GLIBC__
	/* Most holds are shorter than a sleep. */
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
#endif
	error = pthread_mutex_init(&gate->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	return -error;
}

void omh_gate_lock(struct omh_gate *gate)
{
	pthread_mutex_lock(&gate->lock);
}

void omh_gate_unlock(struct omh_gate *gate)
{
	pthread_mutex_unlock(&gate->lock);
}

static void defer(struct omh_gate *gate, void *addr, size_t length)
{
	for (unsigned slot = 0; slot < OMH_GATE_SLOTS; slot++) {
		uint64_t bit = UINT64_C(1) << slot;

		/* Pairs with the release of claimed in omh_gate_drain(). */
		if (atomic_fetch_or_explicit(&gate->claimed, bit, memory_order_acquire) & bit)
			continue;
		gate->slots[slot] = (struct omh_gate_range){ addr, length };
		/* Pairs with the acquire of filled in omh_gate_drain(). */
		atomic_fetch_or_explicit(&gate->filled, bit, memory_order_release);
		return;
	}
	atomic_store_explicit(&gate->overflowed, true, memory_order_relaxed);
}

bool omh_gate_lock_or_defer(struct omh_gate *gate, void *addr, size_t length)
{
	if (pthread_mutex_trylock(&gate->lock) == 0)
		return true;
	defer(gate, addr, length);
	return false;
}

void omh_gate_drain(struct omh_gate *gate, void (*drop)(void *arg, void *addr, size_t length),
		    void *arg)
{
	uint64_t taken;

	/* Whatever told this thread that a release is over also orders these after its defer(). */
	if (!atomic_load_explicit(&gate->filled, memory_order_relaxed) &&
	    !atomic_load_explicit(&gate->overflowed, memory_order_relaxed))
		return;
	if (atomic_exchange_explicit(&gate->overflowed, false, memory_order_relaxed))
		drop(arg, NULL, SIZE_MAX);
	/* Pairs with the release of filled in defer(). */
	taken = atomic_exchange_explicit(&gate->filled, 0, memory_order_acquire);
	for (unsigned slot = 0; slot < OMH_GATE_SLOTS; slot++)
		if (taken >> slot & 1)
			drop(arg, gate->slots[slot].addr, gate->slots[slot].length);
	/* Pairs with the acquire of claimed in defer(). */
	atomic_fetch_and_explicit(&gate->claimed, ~taken, memory_order_release);
}
