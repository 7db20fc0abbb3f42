/*
 * Attaches when UCX first asks for memory events, however late it was loaded. Where UCX cannot
 * install its own hooks, we become its external source, and answer for its caches' safety.
 */
#include <pthread.h>
#include <stdatomic.h>

#include <ucm/api/ucm.h>

#include "components/bridge/common/bridge.h"
#include "opal_memhooks_ucx.h"

/* After the range come three words in UCX 1.13 and four in 1.22. An extra one does no harm. */
typedef ucs_status_t rcache_get_fn(void *rcache, void *addr, size_t length, uintptr_t a,
				   uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e);
rcache_get_fn ucs_rcache_get;

static struct {
	__typeof__(ucm_set_event_handler) *set_event_handler;
	__typeof__(ucm_set_external_event) *set_external, *unset_external;
	__typeof__(ucm_vm_munmap) *release;
	rcache_get_fn *_Atomic rcache_get;
} ucx;
static bool attached;
static atomic_bool only_source;

static void attach(void)
{
	ucx.set_event_handler = omh_bridge_symbol("libucm", "ucm_set_event_handler");
	ucx.set_external = omh_bridge_symbol("libucm", "ucm_set_external_event");
	ucx.unset_external = omh_bridge_symbol("libucm", "ucm_unset_external_event");
	ucx.release = omh_bridge_symbol("libucm", "ucm_vm_munmap");
	attached = ucx.set_external && ucx.unset_external && omh_ucx_attach() == 0;
	if (!attached)
		omh_bridge_give_up("ucx", "UCX", "UCX has only its own hooks");
}

static bool supported(void)
{
	return omh_support() & OMH_SUPPORT_RELEASE;
}

ucs_status_t ucm_set_event_handler(int events, int priority, ucm_event_callback_t cb, void *arg)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	ucs_status_t status;

	pthread_once(&once, attach);
	if (!ucx.set_event_handler)
		return UCS_ERR_UNSUPPORTED;
	status = ucx.set_event_handler(events, priority, cb, arg);
	if (status != UCS_ERR_UNSUPPORTED || !(events & UCM_EVENT_VM_UNMAPPED) || !attached ||
	    !supported())
		return status;

	/* Only for this call: each later handler gets UCX's own hooks if it can. */
	ucx.set_external(UCM_EVENT_VM_UNMAPPED);
	status = ucx.set_event_handler(events, priority, cb, arg);
	ucx.unset_external(UCM_EVENT_VM_UNMAPPED);
	if (status == UCS_OK)
		atomic_store_explicit(&only_source, true, memory_order_relaxed);
	return status;
}

/* A cache cannot be told to stop. So once support is lost, each use of a region is its last. */
ucs_status_t ucs_rcache_get(void *rcache, void *addr, size_t length, uintptr_t a, uintptr_t b,
			    uintptr_t c, uintptr_t d, uintptr_t e)
{
	rcache_get_fn *get = atomic_load_explicit(&ucx.rcache_get, memory_order_relaxed);
	ucs_status_t status;

	if (!get) {
		get = omh_bridge_symbol("libucs", "ucs_rcache_get");
		if (!get)
			return UCS_ERR_UNSUPPORTED;
		atomic_store_explicit(&ucx.rcache_get, get, memory_order_relaxed);
	}
	status = get(rcache, addr, length, a, b, c, d, e);
	if (atomic_load_explicit(&only_source, memory_order_relaxed) && length && !supported())
		ucx.release(addr, length);
	return status;
}
