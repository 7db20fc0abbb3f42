/* What a transport calls in a module, in any thread. get and put are on the path of each transfer.
 */
#include "calls.h"

#include <errno.h>

#include "in_use.h"

#define REPORT_EVERY 64 /* registrations */
#define SLOW __attribute__((noinline, cold))

void omh_ompi_report(struct module *module)
{
	if (pthread_mutex_trylock(&module->reporting) != 0)
		return;
	omh_report_our_cache(OMH_RUNTIME_OPEN_MPI, module->cache, &module->reported);
	pthread_mutex_unlock(&module->reporting);
}

static SLOW int first_use(struct module *module, void *registration, struct omh_ref *ref)
{
	uint64_t before = atomic_fetch_add_explicit(&module->made, 1, memory_order_relaxed);

	atomic_store_explicit(&fields_of(registration)->context, ref, memory_order_relaxed);
	if ((before & (before - 1)) == 0 || before % REPORT_EVERY == 0)
		omh_ompi_report(module);
	return ABI_SUCCESS;
}

static inline int hand_out(struct module *module, struct omh_ref *ref, void **out)
{
	void *registration = omh_ref_key(ref);

	*out = registration;
	/* Every use of one registration has the same reference, so a hit writes nothing. */
	if (atomic_load_explicit(&fields_of(registration)->context, memory_order_relaxed))
		return ABI_SUCCESS;
	return first_use(module, registration, ref);
}

static int get_from_stock(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags,
			  int32_t rights, void **out)
{
	struct module *module = module_of(rcache);
	int status;

	if (!module->stock_serves) {
		module->stock_serves = true;
		if (rcache->get == get_from_stock)
			omh_report_seen(OMH_RUNTIME_OPEN_MPI, OMH_SEEN_UNCACHED);
	}
	if (!(flags & ABI_CACHE_BYPASS) && !module->stock_caches)
		module->stock_caches = true;
	do
		status = module->stock->get(module->stock, addr, size, flags, rights, out);
	while (status == ABI_OUT_OF_RESOURCE && omh_cache_evict(module->cache, size + 1) == 0);
	return status;
}

static SLOW int recover(int error, struct abi_rcache *rcache, void *addr, size_t size,
			uint32_t flags, int32_t rights, void **out)
{
	*out = NULL;
	if (error == -EIO)
		return ABI_ERROR;
	/* grdma takes requests that we refuse, such as empty ones, and can evict device buffers. */
	return get_from_stock(rcache, addr, size, flags | ABI_CACHE_BYPASS, rights, out);
}

/* Any other flag, such as bypass, persist or strong ordering, asks for a registration of its own.
 */
static SLOW int get_flagged(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags,
			    int32_t rights, void **out)
{
	const struct omh_get_attr attr = { sizeof(attr), OMH_GET_UNCACHED,
					   (void *)(uintptr_t)flags };
	struct omh_ref *ref;
	int error;

	if (flags & ABI_DEVICE_MEMORY)
		return get_from_stock(rcache, addr, size, flags, rights, out);
	error = omh_cache_get_with(module_of(rcache)->cache, addr, size,
				   swap_rights((unsigned)rights), &attr, &ref);
	return error ? recover(error, rcache, addr, size, flags, rights, out)
		     : hand_out(module_of(rcache), ref, out);
}

static int get(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags, int32_t rights,
	       void **out)
{
	struct omh_ref *ref;
	int error;

	if (flags)
		return get_flagged(rcache, addr, size, flags, rights, out);
	error = omh_cache_get(module_of(rcache)->cache, addr, size, swap_rights((unsigned)rights),
			      &ref);
	return error ? recover(error, rcache, addr, size, 0, rights, out)
		     : hand_out(module_of(rcache), ref, out);
}

static inline int put_ours(const struct module *module, const struct abi_registration *fields)
{
	omh_cache_put(module->cache, atomic_load_explicit(&fields->context, memory_order_relaxed));
	return ABI_SUCCESS;
}

static __attribute__((noinline)) int put_with_care(const struct module *module, void *registration)
{
	const struct abi_registration *fields = fields_of(registration);

	if (fields->rcache != &module->rcache)
		return module->stock->put(module->stock, registration);
	if (omh_use_is_suspect(fields))
		omh_diagnose_use(fields, *since_of(module, registration));
	return put_ours(module, fields);
}

/* The first test spares most hits the cache line that says whose the registration is. */
static int put(struct abi_rcache *rcache, void *registration)
{
	const struct module *module = module_of(rcache);
	const struct abi_registration *fields = fields_of(registration);

	if (atomic_load_explicit(&module->stock_serves, memory_order_relaxed) ||
	    omh_use_is_suspect(fields))
		return put_with_care(module, registration);
	return put_ours(module, fields);
}

static int find(struct abi_rcache *rcache, void *addr, size_t size, void **out)
{
	struct module *module = module_of(rcache);
	struct omh_ref *ref;

	if (omh_cache_lookup(module->cache, addr, size, 0, &ref) == 0)
		return hand_out(module, ref, out);
	return module->stock->find(module->stock, addr, size, out);
}

/* Hook context. Our cache hears of releases by itself, and stock hears what it always did. */
static int invalidate(struct abi_rcache *rcache, void *addr, size_t size)
{
	const struct module *module = module_of(rcache);

	if (omh_ompi_is_our_event(addr))
		return ABI_SUCCESS;
	omh_note_release(addr, size);
	if (!atomic_load_explicit(&module->stock_caches, memory_order_relaxed))
		return ABI_SUCCESS;
	return module->stock->invalidate(module->stock, addr, size);
}

static bool evict(struct abi_rcache *rcache)
{
	const struct module *module = module_of(rcache);

	return omh_cache_evict(module->cache, 1) == 0 || module->stock->evict(module->stock);
}

void omh_ompi_set_calls(struct abi_rcache *rcache, bool keeps)
{
	rcache->get = keeps ? get : get_from_stock;
	rcache->put = put;
	rcache->find = find;
	rcache->invalidate = invalidate;
	rcache->evict = evict;
}
