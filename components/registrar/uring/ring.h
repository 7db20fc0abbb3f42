/* The ring and its table of slots, which uring.c fills and io.c reads and writes through. */
#ifndef OMH_URING_RING_H
#define OMH_URING_RING_H

#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "opal_memhooks_uring.h"
#include "private.h"

enum {
	SLOTS = 1 << 14, /* the kernel's limit */
};

/* A fork wipes this: the child finds the lock free and no ring, and opens its own. */
struct process {
	pthread_mutex_t lock;
	pthread_cond_t reaped;
	struct io_uring ring;
	_Atomic uintptr_t first_key; /* that of slot 0; zero until there is a ring */
	size_t max_length;	     /* of one buffer, on this kernel */
	bool reaping;		     /* a thread is reading completions for everyone */
	unsigned used, free_count, in_flight;
	size_t lingering, lingering_max; /* see hurry_unpinning; no maximum until it is needed */
	uint16_t free_slots[SLOTS];
	size_t lengths[SLOTS];
};

struct omh_uring {
	struct omh_registrar registrar;
	struct process *process;
};

static inline int slot_of(const struct process *process, const void *key)
{
	uintptr_t first = process->first_key, slot = (uintptr_t)key - first;

	return first && slot < SLOTS ? (int)slot : -1;
}

#endif
