/*
 * The imported memory monitor. notify takes a lock that libfabric holds across malloc, and across
 * every other call to us, so hits are refused through valid and a thread notifies later.
 */
#include "libfabric.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_ext.h>

#include "libfabric_ranges.h"
#include "private.h"

/* 1.13 can import a monitor too, but deadlocks. */
#define OLDEST_VERSION FI_VERSION(1, 14)
/* This takes tree nodes from a free list without its lock, so our notifier could corrupt it. */
#define RACY_VERSION FI_VERSION(2, 6)
/* While the program releases memory, the notifier looks this often. Otherwise it sleeps. */
#define LOOK_EVERY_NS 50000000
#define NS_PER_SECOND 1000000000

static struct fid_mem_monitor monitor;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for attach and detach */
static pid_t attached_in;
static atomic_bool in_use, has_notifier, alerted;
static pthread_t notifier;
static sem_t work;
static struct omh_outcome *outcome;

static void notify(const void *addr, size_t length)
{
	monitor.import_ops->notify(&monitor, addr, length);
}

/* Hook context. */
static void alert(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr, (void)length, (void)arg;
	if (!(flags & OMH_EVENT_MALLOC) && !alerted && !atomic_exchange(&alerted, true))
		sem_post(&work);
}

/* Until the next miss, or false a while after an alert. */
static bool await_work(void)
{
	struct timespec deadline;

	if (!alerted)
		return sem_wait(&work) == 0;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += LOOK_EVERY_NS;
	deadline.tv_sec += deadline.tv_nsec / NS_PER_SECOND;
	deadline.tv_nsec %= NS_PER_SECOND;
	return sem_timedwait(&work, &deadline) == 0;
}

static void *run_notifier(void *arg)
{
	for (;;) {
		if (!await_work())
			alerted = false;
		if (!has_notifier)
			return arg;
		omh_ranges_retire(notify);
	}
}

/* The first cache exists, so libfabric is ready to be notified. */
static int monitor_start(struct fid_mem_monitor *fid)
{
	sigset_t all, saved;
	int error = 0;

	(void)fid;
	if (!atomic_exchange(&has_notifier, true)) {
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &saved);
		error = pthread_create(&notifier, NULL, run_notifier, NULL);
		pthread_sigmask(SIG_SETMASK, &saved, NULL);
	}
	has_notifier = in_use = !error;
	return -error;
}

/* The notifier stays: it may be waiting for a thread that waits for our caller. */
static void monitor_stop(struct fid_mem_monitor *fid)
{
	(void)fid;
	in_use = false;
}

static int monitor_subscribe(struct fid_mem_monitor *fid, const void *addr, size_t length)
{
	int error = omh_ranges_add(addr, length);

	(void)fid;
	omh_outcome_registered(outcome);
	/* Whenever more is pinned, what was released is given back. */
	sem_post(&work);
	return error;
}

/* Another entry may share the range. */
static void monitor_unsubscribe(struct fid_mem_monitor *fid, const void *addr, size_t length)
{
	(void)fid, (void)addr, (void)length;
}

static bool monitor_valid(struct fid_mem_monitor *fid, const void *addr, size_t length)
{
	(void)fid;
	return omh_ranges_valid(addr, length);
}

static struct fi_ops_mem_monitor monitor_ops = {
	.size = sizeof(monitor_ops),
	.start = monitor_start,
	.stop = monitor_stop,
	.subscribe = monitor_subscribe,
	.unsubscribe = monitor_unsubscribe,
	.valid = monitor_valid,
};

static int import(__typeof__(fi_open) *open_fid)
{
	struct fid *cache;
	int error = open_fid(OLDEST_VERSION, "mr_cache", NULL, 0, 0, &cache, NULL);

	if (!error) {
		monitor.fid.fclass = FI_CLASS_MEM_MONITOR;
		monitor.export_ops = &monitor_ops;
		error = fi_import_fid(cache, &monitor.fid, 0);
		fi_close(cache);
	}
	if (error == -FI_EBUSY)
		return omh_set_error(-EBUSY,
				     "libfabric has a monitor already (attach before the first "
				     "fi_domain; under Open MPI, use its bridge)");
	return error ? omh_set_error(-ENOTSUP, "libfabric refused the monitor: %s",
				     strerror(-error))
		     : 0;
}

/* libfabric expects the import to have been closed before it cleans up. */
static void detach_at_exit(void)
{
	if (attached_in == getpid() && omh_bridge_libfabric_detach() != 0)
		omh_bridge_report("libfabric", &omh_ranges_released);
}

static int attach(__typeof__(fi_open) *open_fid)
{
	static bool exit_arranged;
	int error = omh_bridge_init(OMH_SUPPORT_RELEASE);

	if (error)
		return error;
	error = omh_ranges_open();
	if (error)
		goto finalize;
	sem_init(&work, 0, 0);
	alerted = false;
	error = omh_release_subscribe(alert, NULL);
	if (error)
		goto close;
	error = import(open_fid);
	if (!error) {
		attached_in = getpid();
		if (!outcome)
			outcome = omh_outcome_open("libfabric", "libfabric");
		omh_outcome_set(outcome, omh_strict_mode() ? OMH_FED_STRICT : OMH_FED);
		if (!exit_arranged)
			exit_arranged = atexit(detach_at_exit) == 0;
		return 0;
	}
	omh_release_unsubscribe(alert, NULL);
close:
	omh_ranges_close();
finalize:
	omh_finalize();
	return error;
}

/* That provider has a cache of its own, which subscribes to the monitor and never calls valid. */
static bool offers_opx(void)
{
	__typeof__(fi_dupinfo) *copy = omh_bridge_symbol("libfabric", "fi_dupinfo");
	__typeof__(fi_getinfo) *get = omh_bridge_symbol("libfabric", "fi_getinfo");
	__typeof__(fi_freeinfo) *discard = omh_bridge_symbol("libfabric", "fi_freeinfo");
	struct fi_info *hints = copy && get && discard ? copy(NULL) : NULL, *found = NULL;
	bool offered;

	if (!hints)
		return true;
	/* Accept whatever a provider demands. The two lowest bits of mr_mode are an older scheme.
	 */
	hints->mode = UINT64_MAX;
	hints->domain_attr->mode = UINT64_MAX;
	hints->domain_attr->mr_mode = ~3;
	hints->fabric_attr->prov_name = "opx";
	offered = get(OLDEST_VERSION, NULL, NULL, 0, hints, &found) == 0;
	hints->fabric_attr->prov_name = NULL;
	discard(hints);
	discard(found);
	return offered;
}

int omh_bridge_libfabric_attach(void)
{
	__typeof__(fi_version) *version = omh_bridge_symbol("libfabric", "fi_version");
	const char *chosen = getenv("FI_MR_CACHE_MONITOR");
	__typeof__(fi_open) *open_fid;
	int error;

	if (!version)
		return -ENOENT;
	if (version() < OLDEST_VERSION)
		return omh_set_error(-ENOTSUP, "libfabric %u.%u is too old (use 1.14 or later)",
				     FI_MAJOR(version()), FI_MINOR(version()));
	if (version() >= RACY_VERSION)
		return omh_set_error(
			-ENOTSUP,
			"libfabric %u.%u may corrupt its cache beside the bridge's thread (use one before 2.6)",
			FI_MAJOR(version()), FI_MINOR(version()));
	if (chosen && *chosen && strcmp(chosen, "import") != 0)
		return omh_set_error(-EBUSY,
				     "FI_MR_CACHE_MONITOR names another monitor (unset it)");
	open_fid = omh_bridge_symbol("libfabric", "fi_open");
	if (!open_fid)
		return -ENOENT;
	if (offers_opx())
		return omh_set_error(
			-ENOTSUP, "libfabric's opx provider would hit regions that the bridge has "
				  "seen released (if you use another, set FI_PROVIDER=^opx)");
	pthread_mutex_lock(&lock);
	error = attached_in ? 0 : attach(open_fid);
	pthread_mutex_unlock(&lock);
	return error;
}

static void detach(void)
{
	if (atomic_exchange(&has_notifier, false)) {
		sem_post(&work);
		pthread_join(notifier, NULL);
	}
	fi_close(&monitor.fid);
	omh_release_unsubscribe(alert, NULL);
	omh_ranges_close();
	omh_finalize();
	attached_in = 0;
	omh_bridge_report("libfabric", &omh_ranges_released);
}

int omh_bridge_libfabric_detach(void)
{
	int error = 0;

	pthread_mutex_lock(&lock);
	if (attached_in != getpid())
		error = omh_set_error(-EINVAL, "this process did not attach the libfabric bridge");
	else if (in_use)
		error = omh_set_error(-EBUSY, "a domain still uses the monitor (close it first)");
	else
		detach();
	pthread_mutex_unlock(&lock);
	return error;
}
