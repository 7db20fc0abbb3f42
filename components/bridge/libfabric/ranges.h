/*
 * The page ranges that libfabric's caches may hold, each with a watch.
 *
 * libfabric asks about a range, not an entry, and several domains may hold the same one. So a range
 * that went stale is not watched anew until every entry that relied on it has been dropped.
 */
#ifndef OMH_BRIDGE_LIBFABRIC_RANGES_H
#define OMH_BRIDGE_LIBFABRIC_RANGES_H

#include <rdma/fabric.h>
#include <stdbool.h>
#include <stddef.h>

/* From this version on, omh_ranges_drop is called for every entry that goes. */
#define OMH_FABRIC_UNSUBSCRIBES FI_VERSION(2, 1)
/* In this one a sweep can corrupt a cache in which another thread misses: see misses.h. */
#define OMH_FABRIC_RACES FI_VERSION(2, 6)

/* notify has libfabric drop each entry that overlaps, and takes libfabric's lock. */
int omh_ranges_open(void (*notify)(const void *addr, size_t length), uint32_t version);
/* Not once omh_ranges_prepare has been called, since any thread may then have a watch. */
void omh_ranges_close(void);

/* ---- Under libfabric's lock. After a failure or a false, it drops the entry. ---- */

int omh_ranges_add(const void *addr, size_t length);
bool omh_ranges_valid(const void *addr, size_t length);
/* Also inside free or munmap, if the host's monitor notifies from there. */
void omh_ranges_drop(const void *addr, size_t length);

/* ---- Not under that lock. ---- */

/* Has libfabric drop the entries of stale and surplus ranges, which gives their memory back. */
void omh_ranges_sweep(void);
/*
 * Sweeps, and watches a range that this thread is about to register. libfabric adds an entry only
 * afterwards, and a release in between would else go unseen.
 */
void omh_ranges_prepare(const void *addr, size_t length);

#endif
