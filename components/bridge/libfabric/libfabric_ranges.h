/*
 * The page ranges that libfabric's caches may hold, each with a watch.
 *
 * libfabric asks about a range, not an entry, and several domains may hold the same one. So a range
 * that went stale is not watched anew until every entry that relied on it has been dropped.
 */
#ifndef OMH_BRIDGE_LIBFABRIC_RANGES_H
#define OMH_BRIDGE_LIBFABRIC_RANGES_H

#include "components/bridge/job/bridge.h"

/* How many ranges were found released. */
extern _Atomic uint64_t omh_ranges_released;

int omh_ranges_open(void);
void omh_ranges_close(void);

/* Both run under libfabric's lock. After a failure or a false, it drops the entry. */
int omh_ranges_add(const void *addr, size_t length);
bool omh_ranges_valid(const void *addr, size_t length);

/* Forgets stale and surplus ranges, after notify has emptied them. One thread, no lock held. */
void omh_ranges_retire(void (*notify)(const void *addr, size_t length));

#endif
