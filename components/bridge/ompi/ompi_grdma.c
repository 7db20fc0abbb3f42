/*
 * Puts each of Open MPI's grdma caches behind a gate. grdma walks its tree with no lock while other
 * threads rotate it and reuse its entries, so a release beside a lookup can be missed, or crash it.
 * Lookups cannot share the gate: they too drop entries, such as one that lacks a right.
 *
 * Only tables of functions are touched, whose layout 4.1 and 5.0 share, in debug builds too.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <opal/align.h>
#include <opal/constants.h>
#include <opal/mca/base/mca_base_framework.h>
#include <opal/mca/rcache/rcache.h>

#include "footprint.h"
#include "gate.h"
#include "ompi.h"

#define COMPONENT "mca_rcache_grdma_component"
#define MAX_WAIT_MS 100

/* Modules that give the same name share one tree. */
struct cache {
	struct omh_gate gate;
	/* These change under the gate. */
	bool evicting;
	unsigned unpinning; /* threads that are in the transport's call */
	struct omh_footprint footprint;
	char name[];
};

/* Reused but never freed, since a hook may arrive as its module goes. */
struct guard {
	mca_rcache_base_module_t *_Atomic module; /* changed under the gate; NULL if unused */
	mca_rcache_base_resources_t transport;
	size_t extent_offset;
	struct cache *cache;
	struct guard *next;
};

/* Ours, behind the transport's part of each registration. */
struct extent {
	const void *base;
	size_t size;
};

static struct guard *_Atomic guards;
static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
static mca_rcache_base_component_init_fn_t stock_init;
static mca_rcache_base_module_t stock; /* its functions alone */

static mca_rcache_base_module_t *module_of(const struct guard *guard)
{
	return atomic_load_explicit(&guard->module, memory_order_relaxed);
}

static struct guard *first_guard(void)
{
	/* Pairs with the release in new_guard(). */
	return atomic_load_explicit(&guards, memory_order_acquire);
}

static struct guard *guard_of(const mca_rcache_base_module_t *module)
{
	struct guard *guard = first_guard();

	while (guard && module_of(guard) != module)
		guard = guard->next;
	return guard;
}

static void drop(void *module, void *addr, size_t length)
{
	omh_ompi_avoid_base(&addr, &length);
	stock.rcache_invalidate_range(module, addr, length);
}

static struct guard *enter(struct guard *guard)
{
	omh_gate_lock(&guard->cache->gate);
	omh_gate_drain(&guard->cache->gate, drop, module_of(guard));
	return guard;
}

static void leave(const struct guard *guard)
{
	guard->cache->evicting = false;
	omh_gate_unlock(&guard->cache->gate);
}

static struct extent *extent_of(const struct guard *guard, mca_rcache_base_registration_t *reg)
{
	return (struct extent *)((char *)reg + guard->extent_offset);
}

/* The transport's calls are slow and take its own locks, so they run outside the gate. */
static int pin(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
	struct guard *guard = data;
	int status;

	leave(guard);
	status = guard->transport.register_mem(guard->transport.reg_data, base, size, reg);
	enter(guard);
	guard->cache->evicting = status == OPAL_ERR_OUT_OF_RESOURCE;
	if (status == OPAL_SUCCESS) {
		*extent_of(guard, reg) = (struct extent){ base, size };
		omh_footprint_add(&guard->cache->footprint, base, size);
	}
	return status;
}

/* Except in an eviction, where 4.1 holds a lock for which the next to enter would wait. */
static int unpin(void *data, mca_rcache_base_registration_t *reg)
{
	struct guard *guard = data;
	const struct extent *extent = extent_of(guard, reg);
	bool outside = !guard->cache->evicting;
	int status;

	guard->cache->unpinning++;
	if (outside)
		leave(guard);
	status = guard->transport.deregister_mem(guard->transport.reg_data, reg);
	if (outside)
		enter(guard);
	guard->cache->unpinning--;
	omh_footprint_remove(&guard->cache->footprint, extent->base, extent->size);
	return status;
}

/* Bounded, since our caller may hold a lock that the transport's call needs. */
static void await_unpins(struct guard *guard)
{
	guard->cache->evicting = false;
	for (int waited = 0; guard->cache->unpinning && waited < MAX_WAIT_MS; waited++) {
		leave(guard);
		usleep(1000);
		enter(guard);
	}
}

static int guarded_register(mca_rcache_base_module_t *module, void *addr, size_t size,
			    uint32_t flags, int32_t access, mca_rcache_base_registration_t **reg)
{
	struct guard *guard = enter(guard_of(module));
	int status = stock.rcache_register(module, addr, size, flags, access, reg);

	/* What our events dropped cannot be evicted. It goes in a new call, or is going now. */
	if (status == OPAL_ERR_OUT_OF_RESOURCE) {
		await_unpins(guard);
		status = stock.rcache_register(module, addr, size, flags, access, reg);
	}
	leave(guard);
	return status;
}

static int guarded_deregister(mca_rcache_base_module_t *module, mca_rcache_base_registration_t *reg)
{
	const struct guard *guard = enter(guard_of(module));
	int status = stock.rcache_deregister(module, reg);

	leave(guard);
	return status;
}

static int guarded_find(mca_rcache_base_module_t *module, void *addr, size_t size,
			mca_rcache_base_registration_t **reg)
{
	const struct guard *guard = enter(guard_of(module));
	int status = stock.rcache_find(module, addr, size, reg);

	leave(guard);
	return status;
}

static bool guarded_evict(mca_rcache_base_module_t *module)
{
	const struct guard *guard = enter(guard_of(module));
	bool evicted;

	guard->cache->evicting = true;
	evicted = stock.rcache_evict(module);
	leave(guard);
	return evicted;
}

/* Hook context. The events of Open MPI's patcher come this way too. */
static int guarded_invalidate(mca_rcache_base_module_t *module, void *addr, size_t size)
{
	const struct guard *guard = guard_of(module);
	int status = OPAL_SUCCESS;

	if (!guard || !omh_footprint_may_overlap(&guard->cache->footprint, addr, size) ||
	    !omh_gate_lock_or_defer(&guard->cache->gate, addr, size))
		return status;
	if (module_of(guard) == module) {
		omh_gate_drain(&guard->cache->gate, drop, module);
		status = stock.rcache_invalidate_range(module, addr, size);
	}
	leave(guard);
	return status;
}

static void guarded_finalize(mca_rcache_base_module_t *module)
{
	struct guard *guard;

	/* Or a new module could get this one's address while the guard still has it. */
	pthread_mutex_lock(&creating);
	guard = enter(guard_of(module));
	stock.rcache_finalize(module);
	atomic_store_explicit(&guard->module, NULL, memory_order_relaxed);
	leave(guard);
	pthread_mutex_unlock(&creating);
}

static struct cache *new_cache(const char *name)
{
	size_t size = strlen(name) + 1;
	struct cache *cache = calloc(1, sizeof(*cache) + size);

	if (!cache || omh_gate_init(&cache->gate) != 0) {
		free(cache);
		return NULL;
	}
	memcpy(cache->name, name, size);
	return cache;
}

static struct guard *new_guard(const char *name)
{
	struct cache *cache = NULL;
	struct guard *guard;

	for (guard = first_guard(); guard; guard = guard->next) {
		if (strcmp(guard->cache->name, name) != 0)
			continue;
		if (!module_of(guard))
			return guard;
		cache = guard->cache;
	}
	guard = calloc(1, sizeof(*guard));
	if (!guard || !(guard->cache = cache ? cache : new_cache(name))) {
		free(guard);
		return NULL;
	}
	guard->next = first_guard();
	/* Pairs with the acquire in first_guard(). */
	atomic_store_explicit(&guards, guard, memory_order_release);
	return guard;
}

#define WRAP(module, function, wrapper)                                                            \
	do {                                                                                       \
		if (!stock.function)                                                               \
			stock.function = (module)->function;                                       \
		(module)->function = wrapper;                                                      \
	} while (0)

static mca_rcache_base_module_t *create(struct guard *guard, mca_rcache_base_resources_t resources)
{
	mca_rcache_base_module_t *module;

	guard->transport = resources;
	guard->extent_offset = OPAL_ALIGN(resources.sizeof_reg, alignof(struct extent), size_t);
	resources.sizeof_reg = guard->extent_offset + sizeof(struct extent);
	resources.reg_data = guard;
	resources.register_mem = pin;
	resources.deregister_mem = unpin;
	module = stock_init(&resources);
	if (!module)
		return NULL;
	WRAP(module, rcache_register, guarded_register);
	WRAP(module, rcache_deregister, guarded_deregister);
	WRAP(module, rcache_find, guarded_find);
	WRAP(module, rcache_evict, guarded_evict);
	WRAP(module, rcache_invalidate_range, guarded_invalidate);
	WRAP(module, rcache_finalize, guarded_finalize);
	omh_gate_lock(&guard->cache->gate);
	atomic_store_explicit(&guard->module, module, memory_order_relaxed);
	leave(guard);
	return module;
}

static mca_rcache_base_module_t *guarded_init(mca_rcache_base_resources_t *resources)
{
	mca_rcache_base_module_t *module;
	struct guard *guard;

	pthread_mutex_lock(&creating);
	guard = new_guard(resources->cache_name);
	module = guard ? create(guard, *resources) : NULL;
	pthread_mutex_unlock(&creating);
	return module;
}

/* It is built in, or a module, which then stays loaded. */
static mca_rcache_base_component_t *loaded_component(void)
{
	mca_rcache_base_component_t *component = omh_bridge_symbol(OMH_OMPI_LIBRARY, COMPONENT);

	return component ? component : omh_bridge_symbol("mca_rcache_grdma", COMPONENT);
}

/* Has Open MPI find the module, and undoes that, so as not to move when it reads its settings. */
static int load_component(mca_rcache_base_component_t **component)
{
	__typeof__(mca_base_framework_register) *load =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_base_framework_register");
	__typeof__(mca_base_framework_close) *unload =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_base_framework_close");
	mca_base_framework_t *framework =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "opal_rcache_base_framework");

	if (!load || !unload || !framework)
		return -ENOENT;
	if (load(framework, MCA_BASE_REGISTER_DEFAULT) != OPAL_SUCCESS)
		return omh_set_error(-EINVAL,
				     "Open MPI cannot load its caches (check --mca rcache)");
	*component = loaded_component();
	unload(framework);
	return 0;
}

static bool in_one_library(const void *first, const void *second)
{
	Dl_info a, b;

	return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}

int omh_ompi_guard_grdma(void)
{
	mca_rcache_base_component_t *component = loaded_component();
	int error = component ? 0 : load_component(&component);

	/* There may be no grdma, or our other component may have been here. */
	if (component && in_one_library(component, (const void *)component->rcache_init)) {
		stock_init = component->rcache_init;
		component->rcache_init = guarded_init;
	}
	return error;
}
