/*
 * Keeps from a cache of UCX 1.17 to 1.20 the releases of pages that it does not hold. Those
 * versions queue every release until the cache's next miss, so a program that computes for long
 * grows without bound, and twice as fast with a second source of events.
 */
#ifndef OMH_BRIDGE_SIEVE_H
#define OMH_BRIDGE_SIEVE_H

#include <stdbool.h>

#include <ucm/api/ucm.h>

struct omh_sieve;

/* Whether the UCX that is loaded is one of those. */
bool omh_sieve_needed(void);

/* For a new, empty cache and its handler. False if it must go without. */
bool omh_sieve_open(void *rcache, ucm_event_callback_t handler);
/* NULL if the cache has none. */
struct omh_sieve *omh_sieve_of(const void *rcache);
void omh_sieve_close(struct omh_sieve *sieve);

/* The handler to give UCX in place of the cache's own, with the same argument. Hook context. */
void omh_sieve_handler(ucm_event_type_t type, ucm_event_t *event, void *rcache);

/* Around each ucs_rcache_get, which is the only way into the cache. region is NULL if it failed. */
void omh_sieve_begin_get(struct omh_sieve *sieve);
void omh_sieve_end_get(struct omh_sieve *sieve, const void *region);

#endif
