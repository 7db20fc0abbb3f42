/* The monitor's operations, and its thread. libfabric asks valid at every hit. See monitor.h. */
#include "monitor.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include <rdma/fi_ext.h>

#include "components/bridge/job/guard.h"
#include "ranges.h"

#define IMPORT_VERSION FI_VERSION(1, 14)

static enum omh_monitor_owner owner;
static struct fid_mem_monitor ours;
/* A copy of the imported one, for notify: a host may free its own while we sweep. */
static struct fid_mem_monitor imported;
static struct fi_ops_mem_monitor *host_ops; /* NULL if the monitor is ours */
static bool is_open, stands_aside;
static atomic_bool is_guarding, in_use, has_prepared, has_sweeper;
static _Atomic uint32_t bell;

static inline bool guards(void)
{
	/* Pairs with the store in omh_monitor_guard(). */
	return atomic_load_explicit(&is_guarding, memory_order_acquire);
}

/* ---- What libfabric calls ---- */

static int start(struct fid_mem_monitor *monitor)
{
	const int error = host_ops ? host_ops->start(monitor) : 0;

	in_use = !error;
	if (!error && guards())
		omh_report_seen(OMH_RUNTIME_LIBFABRIC, OMH_SEEN_GUARDED);
	return error;
}

static void stop(struct fid_mem_monitor *monitor)
{
	in_use = false;
	if (host_ops)
		host_ops->stop(monitor);
	if (guards())
		omh_guard_count(OMH_RUNTIME_LIBFABRIC, (struct omh_counts){ 0 });
}

static int subscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	/* Ours first: libfabric ends an entry that either refuses with one call of unsubscribe. */
	const int error = guards() ? omh_ranges_add(addr, length) : 0;
	const int host_error = host_ops ? host_ops->subscribe(monitor, addr, length) : 0;

	if (has_sweeper)
		omh_os_ring(&bell);
	return error ? error : host_error;
}

static void unsubscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	if (host_ops)
		host_ops->unsubscribe(monitor, addr, length);
	if (guards())
		omh_ranges_drop(addr, length);
}

static bool valid(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	if (host_ops && !host_ops->valid(monitor, addr, length))
		return false;
	return !guards() || omh_ranges_valid(addr, length);
}

static struct fi_ops_mem_monitor ops = {
	.size = sizeof(ops),
	.start = start,
	.stop = stop,
	.subscribe = subscribe,
	.unsubscribe = unsubscribe,
	.valid = valid,
};

/* ---- The import ---- */

enum omh_monitor_owner omh_monitor_owner(void)
{
	return owner;
}

bool omh_monitor_in_use(void)
{
	return in_use;
}

int omh_monitor_import(__typeof__(fi_open) *open)
{
	struct fid *cache;
	int error = open(IMPORT_VERSION, "mr_cache", NULL, 0, 0, &cache, NULL);

	if (!error) {
		ours = (struct fid_mem_monitor){ .fid.fclass = FI_CLASS_MEM_MONITOR,
						 .export_ops = &ops };
		error = fi_import_fid(cache, &ours.fid, 0);
		fi_close(cache);
	}
	if (error == -FI_EBUSY)
		return omh_set_error(-EBUSY, "libfabric has a monitor already (attach before the "
					     "first fi_domain; under Open MPI, use omh protect)");
	if (error)
		return omh_set_error(-ENOTSUP, "libfabric refused the monitor: %s",
				     strerror(-error));
	host_ops = NULL;
	imported = ours;
	owner = OMH_MONITOR_OURS;
	return 0;
}

void omh_monitor_withdraw(void)
{
	fi_close(&ours.fid);
	owner = OMH_MONITOR_NONE;
}

int omh_monitor_import_for_host(int (*bind)(struct fid *, struct fid *, uint64_t),
				struct fid *cache, struct fid *fid, uint64_t flags)
{
	struct fid_mem_monitor *monitor = (struct fid_mem_monitor *)fid;
	struct fi_ops_mem_monitor *theirs;
	int error;

	if (owner == OMH_MONITOR_OURS && !in_use && fid->fclass == FI_CLASS_MEM_MONITOR)
		omh_monitor_withdraw();
	error = bind(cache, fid, flags);
	if (error)
		return error;
	/* The same monitor may have been imported and closed before. */
	theirs = monitor->export_ops;
	host_ops = theirs == &ops ? host_ops : theirs;
	monitor->export_ops = &ops;
	imported = *monitor;
	owner = OMH_MONITOR_HOST;
	return 0;
}

/* ---- The guard ---- */

static void notify(const void *addr, size_t length)
{
	if (in_use)
		imported.import_ops->notify(&imported, addr, length);
}

int omh_monitor_guard(uint32_t version)
{
	const int error = is_open ? 0 : omh_ranges_open(notify, version);

	is_open = !error;
	/* Pairs with guards(). */
	atomic_store_explicit(&is_guarding, is_open && !stands_aside, memory_order_release);
	return error;
}

void omh_monitor_stand_aside(void)
{
	stands_aside = true;
	is_guarding = false;
}

void omh_monitor_before_pinning(const void *addr, size_t length)
{
	if (!in_use || !guards() || length == 0)
		return;
	if (!has_prepared)
		has_prepared = true;
	omh_ranges_prepare(addr, length);
}

static void sweep(void)
{
	for (;;) {
		omh_thread_await(&bell);
		bell = 0;
		if (!has_sweeper)
			return;
		omh_ranges_sweep();
	}
}

static struct omh_thread sweeper = { .work = sweep };

int omh_monitor_start_sweeper(void)
{
	int error;

	if (has_sweeper)
		return 0;
	has_sweeper = true;
	error = omh_thread_start(&sweeper);
	has_sweeper = !error;
	return error ? omh_set_error(error, "cannot start a thread: %s", strerror(-error)) : 0;
}

void omh_monitor_close(void)
{
	if (atomic_exchange(&has_sweeper, false)) {
		omh_os_ring(&bell);
		pthread_join(sweeper.id, NULL);
	}
	is_guarding = false;
	if (is_open && !has_prepared) {
		omh_ranges_close();
		is_open = false;
	}
}
