/* What the ranks send each other in one round. Both compute the same plan. */
#ifndef TRANSFER_TRAFFIC_H
#define TRANSFER_TRAFFIC_H

#include "mode.h"

struct traffic {
	const struct options *options;
	const struct transport *transport;
	size_t piece_size; /* the most that is registered for one move */
};

struct volume {
	uint64_t messages, bytes, smallest, largest;
};

/* Fails unless there are no files, or they have bytes and the same sizes for both ranks. */
void traffic_check_files(const struct traffic *traffic);

/* Runs round number `round` in one mode, adds this rank's counts, and returns its seconds. */
double traffic_run(const struct traffic *traffic, const struct mode *mode, uint64_t round,
		   struct counts *counts, struct volume *volume);

#endif
