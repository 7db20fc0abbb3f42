/* Who registers in a protection domain, which decides what may be cached for it. */
#ifndef OMH_VERBS_OWNER_H
#define OMH_VERBS_OWNER_H

#include "components/bridge/job/outcome.h"

/* A cached remote right outlives ibv_dereg_mr. A runtime that had a cache accepts that already. */
enum caching {
	CACHE_NOTHING,
	CACHE_LOCAL_RIGHTS,
	CACHE_ALL_RIGHTS,
};

struct owner {
	enum caching caching; /* other than CACHE_NOTHING, the library has been initialised */
	struct omh_outcome *outcome;
};

/* caller is an address in the code that registers. Takes the loader's lock: hold no other. */
struct owner verbs_owner_of(const void *caller);

#endif
