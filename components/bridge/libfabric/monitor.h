/*
 * libfabric's imported memory monitor, as the guard of its caches. It is a monitor of our own, or
 * stands in front of one that the host has imported, as Open MPI does. The caller serialises all of
 * this but omh_monitor_before_pinning.
 */
#ifndef OMH_BRIDGE_LIBFABRIC_MONITOR_H
#define OMH_BRIDGE_LIBFABRIC_MONITOR_H

#include <rdma/fabric.h>
#include <stdbool.h>

enum omh_monitor_owner {
	OMH_MONITOR_NONE,
	OMH_MONITOR_OURS,
	OMH_MONITOR_HOST
};
enum omh_monitor_owner omh_monitor_owner(void);
/* Whether any cache uses it. */
bool omh_monitor_in_use(void);

/* Imports our own, which must be guarding already. */
int omh_monitor_import(__typeof__(fi_open) *open);
/* Undoes that. libfabric then caches nothing until the next import. */
void omh_monitor_withdraw(void);
/* Makes the host's import, through bind, with us in front. Ours gives way, if nothing uses it. */
int omh_monitor_import_for_host(int (*bind)(struct fid *, struct fid *, uint64_t),
				struct fid *cache, struct fid *monitor, uint64_t flags);

/* Until this is called, a host's monitor works as it does alone. A repeat does nothing. */
int omh_monitor_guard(uint32_t version);
/* Leaves the host's monitor alone again, for good. */
void omh_monitor_stand_aside(void);
/* Undoes omh_monitor_guard, once nothing is imported. */
void omh_monitor_close(void);

/* libfabric cannot be told of stale entries under its lock. Either this is called before each miss,
 */
void omh_monitor_before_pinning(const void *addr, size_t length);
/* or a thread must tell it after each. */
int omh_monitor_start_sweeper(void);

#endif
