/*
 * How a bridge or a cache says what it did for its runtime, so that omh protect can end a whole job
 * with one line.
 *
 * If OMH_OUTCOME_VARIABLE names a folder, each outcome is a file there called PID.XXXXXX, which
 * holds one struct omh_outcome and is mapped shared, so it survives a crash or _exit. A process may
 * have several, and a forked child shares its parent's. Whoever made the folder reads and removes
 * them, and speaks for them. With no folder, a shortfall is printed at once.
 */
#ifndef OMH_BRIDGE_OUTCOME_H
#define OMH_BRIDGE_OUTCOME_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "opal_memhooks.h"

#define OMH_OUTCOME_VARIABLE "OPAL_MEMHOOKS_OUTCOMES"
#define OMH_OUTCOME_FORMAT 0x6f6d6802u

enum omh_protection {
	OMH_UNPROTECTED, /* the runtime has only its own hooks, or none */
	OMH_FED,	 /* its own cache hears of the releases that go through libc */
	OMH_FED_STRICT,	 /* ... and of those that strict mode adds */
	OMH_CACHED,	 /* our cache serves it, with the promises of the mode that is set */
};

struct omh_outcome {
	_Atomic uint32_t format;     /* stored last; skip a file that is short, or has another */
	_Atomic uint32_t protection; /* enum omh_protection */
	/* The runtime is known to have registered memory. A bridge that cannot see leaves it 0. */
	_Atomic uint32_t registered;
	_Atomic uint32_t served; /* our cache took a request, and did not only pass them on */
	_Atomic uint32_t strict; /* the mode of this process, once a protection has been set */
	/* Of our cache. They are brought up to date now and then, so a crash leaves them low. */
	_Atomic uint64_t hits, misses;
	/* Terminated, like the rest: "ompi-rcache", "ompi-hook", "ucx", "verbs" and so on. */
	char bridge[24];
	char runtime[24]; /* for people: "Open MPI", "UCX", "libfabric" */
	char why[432];	  /* empty, or a shortfall: "consequence: cause (remedy)" */
};

/* A new outcome, OMH_UNPROTECTED so far, that lasts as long as the process. It is never NULL. */
struct omh_outcome *omh_outcome_open(const char *bridge, const char *runtime);

/* Between omh_init and omh_finalize. OMH_FED in strict mode is a shortfall, and is said to be. */
void omh_outcome_set(struct omh_outcome *outcome, enum omh_protection protection);
/* Sets what protection is left, and says why it is not more. Hook context. */
void omh_outcome_fall_short(struct omh_outcome *outcome, enum omh_protection left,
			    const char *consequence, const char *cause);
/* In omh protect's preload: told when nothing is left. Under --require it does not return. */
__attribute__((weak)) void omh_outcome_on_shortfall(const char *why);

/* For a bridge that feeds: records a loss of support, of which the library has warned. Hook
 * context. */
void omh_outcome_check_support(struct omh_outcome *outcome);

/* Cheap enough for every hit. */
static inline void omh_outcome_registered(struct omh_outcome *outcome)
{
	if (!atomic_load_explicit(&outcome->registered, memory_order_relaxed))
		atomic_store_explicit(&outcome->registered, 1, memory_order_relaxed);
}

/* As cheap. */
static inline void omh_outcome_served(struct omh_outcome *outcome)
{
	if (!atomic_load_explicit(&outcome->served, memory_order_relaxed))
		atomic_store_explicit(&outcome->served, 1, memory_order_relaxed);
}

/* Copies the counts of the outcome's one cache. Too slow for a hit: call it after some misses, and
 * at the end. */
void omh_outcome_count(struct omh_outcome *outcome, const struct omh_cache *cache);

#endif
