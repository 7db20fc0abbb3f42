/* The ways of getting a key for a buffer that omh-transfer compares. */
#ifndef TRANSFER_MODE_H
#define TRANSFER_MODE_H

#include "transport.h"

struct counts {
	uint64_t hits, misses, invalidations, corrupt;
};

/* One piece is out at a time, and a failure ends the job. */
struct mode {
	const char *name;
	void (*get)(struct piece *piece);
	void (*put)(const struct piece *piece);
	/* Deregisters everything, and adds what happened since the last call to counts. */
	void (*reset)(struct counts *counts);
};

extern const struct mode uncached_mode, cached_mode, deaf_mode, by_hand_mode;

/* No mode keeps more than budget bytes registered. */
void modes_open(const struct omh_registrar *registrar, size_t budget);
void modes_close(void);

#endif
