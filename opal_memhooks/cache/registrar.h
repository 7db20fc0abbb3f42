/* A caller's registrar, read, checked and called. Not from a hook. */
#ifndef OMH_REGISTRAR_H
#define OMH_REGISTRAR_H

#include "cache/cache.h"

int omh_registrar_read(struct omh_registrar *ours, const struct omh_registrar *theirs);

/* The calls of reg and dereg that this thread is in. Values, not a chain of frames: user-level
 * threads may leave them in any order. */
extern OMH_TLS struct omh_registrar_calls {
	unsigned depth;
	unsigned set; /* 1 + the id of the innermost dereg's cache */
} omh_registrar_calls;

/* Both with no lock held. reg's failure is a negative errno, with a sentence. */
int omh_run_reg(const struct omh_cache *cache, struct omh_region *region,
		const struct omh_request *request);
void omh_run_dereg(const struct omh_cache *cache, const struct omh_region *region);

#endif
