/* The table and the verdict of omh-transfer. */
#ifndef TRANSFER_REPORT_H
#define TRANSFER_REPORT_H

#include "traffic.h"

struct result {
	const struct mode *mode;
	struct counts counts; /* of both ranks and all rounds */
	struct volume volume;
	double *seconds; /* of each round */
};

/* The first result is the baseline, the second this cache's, and any third the deaf cache's. */
void report(const struct traffic *traffic, const struct result *results, size_t count);

#endif
