/* Decides, as each fabric is opened, whether its provider's cache is guarded. Also the attach call.
 */
#include "libfabric.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/bridge.h"
#include "components/bridge/job/loaded.h"
#include "monitor.h"
#include "ranges.h"
#include "stock.h"

/* 1.13 can import a monitor too, but deadlocks. */
#define OLDEST_VERSION FI_VERSION(1, 14)
#define NEWEST_VERSION FI_VERSION(2, 6)

#define TURN_IT_OFF "set FI_MR_CACHE_MONITOR=disabled"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *library; /* the one copy that has the monitor */
static const struct omh_provider *latest;
static bool sees_verbs; /* omh_bridge_libfabric_before_pinning is called */
static pid_t imported_in;
static struct fi_ops cache_ops; /* those of the host's "mr_cache", with our bind */
static int (*stock_bind)(struct fid *cache, struct fid *monitor, uint64_t flags);

/* ---- The guard ---- */

static int check_version(void *copy, bool needs_sweeper)
{
	const uint32_t version = omh_stock_version(copy);

	if (library && copy != library)
		return omh_set_error(-EBUSY, "the process has a second copy of libfabric (use one, "
					     "or " TURN_IT_OFF ")");
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return omh_set_error(-ENOTSUP,
				     "the cache of libfabric %u.%u is unknown (use 1.14 to 2.6, "
				     "or " TURN_IT_OFF ")",
				     FI_MAJOR(version), FI_MINOR(version));
	if (needs_sweeper && version >= OMH_FABRIC_RACES)
		return omh_set_error(
			-ENOTSUP,
			"libfabric %u.%u may corrupt its cache beside our thread (use one "
			"before 2.6, or omh protect with the verbs or efa provider)",
			FI_MAJOR(version), FI_MINOR(version));
	return 0;
}

/* libfabric expects the import to have been closed before it cleans up. */
static void withdraw_at_exit(void)
{
	if (imported_in == getpid() && omh_monitor_owner() == OMH_MONITOR_OURS &&
	    !omh_monitor_in_use())
		omh_monitor_withdraw();
}

static int import(void *copy)
{
	__typeof__(fi_open) *open = dlsym(copy, "fi_open");
	int error = open ? omh_monitor_import(open)
			 : omh_set_error(-ENOENT, "this libfabric has no fi_open");

	if (!error && !imported_in)
		atexit(withdraw_at_exit);
	if (!error)
		imported_in = getpid();
	return error;
}

static int guard(void *copy, bool needs_sweeper)
{
	const bool is_first = omh_monitor_owner() == OMH_MONITOR_NONE;
	int error = check_version(copy, needs_sweeper);

	if (error)
		return error;
	/* An import cannot be undone, and would leave opx with nobody to tell it of releases. */
	if (is_first && omh_stock_offers_opx(copy))
		return omh_set_error(
			-ENOTSUP,
			"libfabric's opx provider would share our monitor, and never asks "
			"it (if you use another, set FI_PROVIDER=^opx)");
	error = omh_monitor_guard(omh_stock_version(copy));
	if (!error && needs_sweeper)
		error = omh_monitor_start_sweeper();
	if (!error && is_first)
		error = import(copy);
	if (!error)
		library = copy;
	else if (is_first)
		omh_monitor_close();
	return error;
}

/* Its file is libverbs-fi.so, or has a version too, as libverbs-1.12-fi.so. */
static int is_plug_in(struct dl_phdr_info *object, size_t size, void *provider)
{
	const char *name = basename(object->dlpi_name);
	char pattern[32];

	(void)size;
	snprintf(pattern, sizeof(pattern), "lib%s*-fi.so*", (const char *)provider);
	return fnmatch(pattern, name, 0) == 0;
}

static int check_provider(const struct omh_provider *provider)
{
	if (provider->never_asks)
		return omh_set_error(
			-ENOTSUP,
			"its opx provider does not ask before each hit "
			"(set FI_OPX_TID_DISABLE=1, and unset FI_OPX_EXPECTED_RECEIVE_ENABLE)");
	if (dl_iterate_phdr(is_plug_in, (void *)provider->name))
		return omh_set_error(
			-ENOTSUP,
			"its %s provider is a plug-in, with a monitor of its own (use a "
			"libfabric that has it built in, or " TURN_IT_OFF ")",
			provider->name);
	return 0;
}

static void guard_provider(void *copy, const struct omh_provider *provider)
{
	const enum omh_monitor_owner owner =
		copy == library ? omh_monitor_owner() : OMH_MONITOR_NONE;
	/* A host's monitor replaces the stock one, whatever the settings say. */
	const enum omh_stock_monitor stock =
		owner == OMH_MONITOR_HOST ? OMH_STOCK_MEMHOOKS : omh_stock_monitor(copy);

	if (stock == OMH_STOCK_NONE ||
	    (provider->obeys_max_count && omh_stock_keeps_nothing(copy)) ||
	    (provider->never_asks && !omh_stock_opx_caches(copy)))
		return;
	if (stock == OMH_STOCK_KDREG2) {
		omh_report_seen(OMH_RUNTIME_LIBFABRIC, OMH_SEEN_NEVER_STALE);
		return;
	}
	if (stock == OMH_STOCK_USERFAULTFD)
		omh_report_seen(OMH_RUNTIME_LIBFABRIC, OMH_SEEN_SHARP_MONITOR);
	if (check_provider(provider) == 0 &&
	    guard(copy, !(provider->uses_verbs && sees_verbs)) == 0)
		return;
	if (owner == OMH_MONITOR_HOST)
		omh_monitor_stand_aside();
	omh_report_unprotected(OMH_RUNTIME_LIBFABRIC, "libfabric's cache is not guarded",
			       omh_last_error());
}

/* ---- Behind the doors ---- */

/* function may be that of another preload. */
static void *copy_of(const void *function)
{
	void *copy = omh_loaded_keep(function);

	return copy && omh_stock_version(copy)
		       ? copy
		       : omh_loaded_keep(omh_bridge_symbol("libfabric", "fi_version"));
}

void omh_bridge_libfabric_opened(const void *function, const struct omh_provider *provider,
				 bool has_verbs_doors)
{
	void *copy = copy_of(function);

	if (!copy)
		return;
	pthread_mutex_lock(&lock);
	sees_verbs = has_verbs_doors;
	if (provider != latest || copy != library)
		guard_provider(copy, provider);
	latest = provider;
	pthread_mutex_unlock(&lock);
}

static int bind_for_host(struct fid *cache, struct fid *monitor, uint64_t flags)
{
	int error;

	pthread_mutex_lock(&lock);
	error = omh_monitor_import_for_host(stock_bind, cache, monitor, flags);
	if (!error && latest)
		guard_provider(library, latest);
	pthread_mutex_unlock(&lock);
	return error;
}

void omh_bridge_libfabric_cache_opened(const void *function, struct fid *cache)
{
	void *copy = copy_of(function);

	pthread_mutex_lock(&lock);
	if (copy && check_version(copy, false) == 0) {
		library = copy;
		stock_bind = cache->ops->bind;
		cache_ops = *cache->ops;
		cache_ops.size = sizeof(cache_ops);
		cache_ops.bind = bind_for_host;
		cache->ops = &cache_ops;
	}
	pthread_mutex_unlock(&lock);
}

void omh_bridge_libfabric_before_pinning(const void *addr, size_t length)
{
	omh_monitor_before_pinning(addr, length);
}

/* ---- The attach call, which cannot know the provider ---- */

int omh_bridge_libfabric_attach(void)
{
	void *version = omh_bridge_symbol("libfabric", "fi_version");
	void *copy = version ? omh_loaded_keep(version) : NULL;
	enum omh_stock_monitor stock;
	int error = 0;

	if (!copy)
		return -ENOENT;
	stock = omh_stock_monitor(copy);
	if (stock == OMH_STOCK_NONE || stock == OMH_STOCK_KDREG2)
		return omh_set_error(-EBUSY, "libfabric's monitor is %s, which needs no guard",
				     stock == OMH_STOCK_NONE ? "off" : "kdreg2");
	pthread_mutex_lock(&lock);
	if (omh_monitor_owner() != OMH_MONITOR_OURS)
		error = guard(copy, true);
	pthread_mutex_unlock(&lock);
	return error;
}

int omh_bridge_libfabric_detach(void)
{
	int error = 0;

	pthread_mutex_lock(&lock);
	if (omh_monitor_owner() != OMH_MONITOR_OURS || imported_in != getpid()) {
		error = omh_set_error(-EINVAL, "this process did not attach the libfabric bridge");
	} else if (omh_monitor_in_use()) {
		error = omh_set_error(-EBUSY, "a domain still uses the monitor (close it first)");
	} else {
		omh_monitor_withdraw();
		omh_monitor_close();
	}
	pthread_mutex_unlock(&lock);
	return error;
}
