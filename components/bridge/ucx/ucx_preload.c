/*
 * Feeds UCX from when it first asks for memory events, however late it was loaded. Where UCX cannot
 * install its own hooks, we become its external source, and answer for its caches' safety.
 */
#include <pthread.h>
#include <stdatomic.h>

#include <ucm/api/ucm.h>

#include "components/bridge/job/bridge.h"
#include "sieve.h"

/* After the range come three words until UCX 1.16, and then four. An extra one does no harm. */
typedef ucs_status_t rcache_get_fn(void *rcache, void *addr, size_t length, uintptr_t a,
				   uintptr_t b, uintptr_t c, void **region_from_1_17, uintptr_t e);
rcache_get_fn ucs_rcache_get;
typedef ucs_status_t rcache_create_fn(const void *params, const char *name, void *stats,
				      void **rcache);
rcache_create_fn ucs_rcache_create;

static struct {
	__typeof__(ucm_set_event_handler) *set_handler;
	__typeof__(ucm_set_external_event) *set_external, *unset_external;
	rcache_get_fn *_Atomic rcache_get;
} ucx;
static struct omh_feed feed = { .bridge = "ucx", .runtime = "UCX" };
static atomic_bool feeding, only_source;
/* Whoever creates a cache through us also gets from it through us, as a sieve needs. */
static _Thread_local bool wants_sieve;

static void start_feeding(void)
{
	ucx.set_handler = omh_bridge_symbol("libucm", "ucm_set_event_handler");
	ucx.set_external = omh_bridge_symbol("libucm", "ucm_set_external_event");
	ucx.unset_external = omh_bridge_symbol("libucm", "ucm_unset_external_event");
	feed.release = omh_bridge_symbol("libucm", "ucm_vm_munmap");
	feeding = ucx.set_external && ucx.unset_external && feed.release &&
		  omh_feed_start(&feed) == 0;
	if (!feeding)
		omh_bridge_give_up(feed.bridge, feed.runtime, "UCX has only its own hooks");
}

__attribute__((destructor)) static void report_at_exit(void)
{
	if (feeding)
		omh_bridge_report(feed.bridge, &feed.events);
}

static bool supported(void)
{
	return omh_support() & OMH_SUPPORT_RELEASE;
}

static ucs_status_t set_handler(int events, int priority, ucm_event_callback_t cb, void *arg)
{
	ucs_status_t status = ucx.set_handler(events, priority, cb, arg);

	if (status != UCS_ERR_UNSUPPORTED || !(events & UCM_EVENT_VM_UNMAPPED) || !feeding ||
	    !supported())
		return status;

	/* Only for this call: each later handler gets UCX's own hooks if it can. */
	ucx.set_external(UCM_EVENT_VM_UNMAPPED);
	status = ucx.set_handler(events, priority, cb, arg);
	ucx.unset_external(UCM_EVENT_VM_UNMAPPED);
	if (status == UCS_OK)
		atomic_store_explicit(&only_source, true, memory_order_relaxed);
	return status;
}

ucs_status_t ucm_set_event_handler(int events, int priority, ucm_event_callback_t cb, void *arg)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	ucs_status_t status;

	pthread_once(&once, start_feeding);
	if (!ucx.set_handler)
		return UCS_ERR_UNSUPPORTED;
	if (!wants_sieve || !(events & UCM_EVENT_VM_UNMAPPED) || !omh_sieve_open(arg, cb))
		return set_handler(events, priority, cb, arg);
	status = set_handler(events, priority, omh_sieve_handler, arg);
	if (status != UCS_OK)
		omh_sieve_close(omh_sieve_of(arg));
	return status;
}

void ucm_unset_event_handler(int events, ucm_event_callback_t cb, void *arg)
{
	__typeof__(ucm_unset_event_handler) *unset =
		omh_bridge_symbol("libucm", "ucm_unset_event_handler");
	struct omh_sieve *sieve = arg ? omh_sieve_of(arg) : NULL;

	if (unset)
		unset(events, sieve ? omh_sieve_handler : cb, arg);
	if (sieve)
		omh_sieve_close(sieve);
}

ucs_status_t ucs_rcache_create(const void *params, const char *name, void *stats, void **rcache)
{
	rcache_create_fn *create = omh_bridge_symbol("libucs", "ucs_rcache_create");
	ucs_status_t status;

	if (!create)
		return UCS_ERR_UNSUPPORTED;
	wants_sieve = omh_sieve_needed();
	status = create(params, name, stats, rcache);
	wants_sieve = false;
	return status;
}

ucs_status_t ucs_rcache_get(void *rcache, void *addr, size_t length, uintptr_t a, uintptr_t b,
			    uintptr_t c, void **region_from_1_17, uintptr_t e)
{
	rcache_get_fn *get = atomic_load_explicit(&ucx.rcache_get, memory_order_relaxed);
	struct omh_sieve *sieve = omh_sieve_of(rcache);
	ucs_status_t status;

	if (!get) {
		get = omh_bridge_symbol("libucs", "ucs_rcache_get");
		if (!get)
			return UCS_ERR_UNSUPPORTED;
		atomic_store_explicit(&ucx.rcache_get, get, memory_order_relaxed);
	}
	if (sieve)
		omh_sieve_begin_get(sieve);
	status = get(rcache, addr, length, a, b, c, region_from_1_17, e);
	if (sieve)
		omh_sieve_end_get(sieve, status == UCS_OK ? *region_from_1_17 : NULL);
	if (feeding)
		omh_outcome_registered(feed.outcome);
	/* A cache cannot be told to stop. So once support is lost, each use of a region is its
	 * last. */
	if (atomic_load_explicit(&only_source, memory_order_relaxed) && length && !supported())
		feed.release(addr, length);
	return status;
}
