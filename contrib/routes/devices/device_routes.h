/*
 * The ways in which GPU memory is released, and one trial of each. omh doctor runs them on a GPU,
 * and the tests on model drivers. A runtime does not survive fork, so all work is done in children,
 * and the caller must not have initialised one.
 */
#ifndef OMH_DEVICE_ROUTES_H
#define OMH_DEVICE_ROUTES_H

#include "components/device/common/gpu.h"

struct device_route {
	const char *name;
	omh_buffer_fn *take;	/* before and after the release; NULL: the vendor's allocate */
	omh_buffer_fn *release; /* NULL: the vendor's free */
	omh_buffer_fn *share;	/* optional: in another process, fills shared for take */
	size_t length;		/* 0: all the pieces */
};
/* Each ends with a null name. */
extern const struct device_route cuda_routes[], rocm_routes[], ze_routes[];
const struct device_route *device_routes_of(const struct omh_vendor *vendor);

/* The cache on trial. */
struct device_subject {
	bool (*start)(const struct omh_gpu *gpu);
	/* A get and a put. Gives the registration's serial number, from 1, or 0 for a refusal. */
	uint64_t (*use)(void *addr, size_t length);
};
/* Ours, with a registrar that only counts. */
extern const struct device_subject device_counted_cache;

enum device_outcome {
	DEVICE_BROKEN,	 /* a get failed, or the process crashed or hung */
	DEVICE_ABSENT,	 /* the runtime or the GPU lacks the route */
	DEVICE_UNCACHED, /* the cache had declined the buffer */
	DEVICE_FRESH,
	DEVICE_STALE,
};
struct device_verdict {
	enum device_outcome outcome;
	bool reused; /* the new memory had the old address, so the cache was put to the test */
	char why[200];
};
const char *device_outcome_name(enum device_outcome outcome);
/* On the vendor's first GPU. */
struct device_verdict device_route_try(const struct omh_vendor *vendor,
				       const struct device_route *route,
				       const struct device_subject *subject);

/* Runs fn in a child with a time limit, on a copy of result that comes back even if it dies. */
bool device_in_child(void (*fn)(const void *arg, void *result), const void *arg, void *result,
		     size_t size);

#endif
