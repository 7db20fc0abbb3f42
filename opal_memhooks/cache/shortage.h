/* What a miss does when the registrar runs out. Not from a hook. */
#ifndef OMH_SHORTAGE_H
#define OMH_SHORTAGE_H

#include "cache/cache.h"

/* One miss's attempts. It starts as zeros. */
struct omh_shortage {
	unsigned attempts;
	uint64_t deregistrations; /* as counted before an earlier attempt */
	bool stalled;		  /* another thread's dereg, which is not to be waited for again */
	size_t to_shed;
	bool may_evict;
	bool is_at_ceiling; /* this cache had to give up regions of its own */
	bool freed;	    /* something since the last wait that ran its course */
	bool has_waited;    /* to its end, with more left to shed */
	uint64_t pause;	    /* the last, while it waits for pages that a dereg frees only later */
	struct omh_amount fitted;
};

/* With no lock, after reg failed: frees or waits, and says whether another attempt is worth it.
 * If not, the error's sentence gains who holds what. */
bool omh_shortage_retry(struct omh_cache *cache, const struct omh_request *request, int error,
			struct omh_shortage *shortage);
/* With no lock, after a retry succeeded. */
void omh_shortage_over(struct omh_cache *cache, const struct omh_shortage *shortage);
/* With the lock: evicts so that reg will not refuse, as far as an earlier shortage tells. */
void omh_shortage_avoid(struct omh_cache *cache);

#endif
