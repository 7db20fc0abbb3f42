/*
 * An rcache module of Open MPI that is our cache. Its keys are the transport's own registrations,
 * so a hit hands one out as it is. Behind it stands a stock module, for what we do not cache.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "component.h"
#include "ompi.h"

#define BRIDGE "ompi-rcache"
#define CACHE_LINE 64 /* to which grdma aligns a registration */

struct module {
	struct abi_rcache rcache;
	struct omh_cache *cache;
	size_t since_offset; /* of our one field, behind the transport's */
	struct abi_rcache *stock;
	atomic_bool stock_caches;
	struct abi_transport transport;
	struct omh_outcome *outcome;
	_Atomic uint64_t made; /* registrations */
	struct module *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static _Atomic pthread_t exiting; /* the thread that called exit, or 0 */

static struct module *module_of(struct abi_rcache *rcache)
{
	return (struct module *)rcache;
}

static struct abi_registration *fields_of(void *registration)
{
	return (void *)((char *)registration + omh_opal.registration_offset);
}

static uint64_t *since_of(const struct module *module, void *registration)
{
	return (void *)((char *)registration + module->since_offset);
}

/* Either way. The two give remote read and remote write each other's bit. */
static unsigned swap_rights(unsigned rights)
{
	return (rights & (ABI_LOCAL_WRITE | ABI_REMOTE_ATOMIC)) | (rights & ABI_REMOTE_READ) << 1 |
	       (rights & ABI_REMOTE_WRITE) >> 1;
}

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* ---- The registrar ---- */

static int pin(void *context, const struct omh_registration *what, void **key)
{
	struct module *module = context;
	size_t size = round_up(module->since_offset + sizeof(uint64_t), CACHE_LINE);
	void *registration = aligned_alloc(CACHE_LINE, size);
	struct abi_registration *fields;
	int status;

	if (!registration)
		return -ENOMEM;
	fields = fields_of(memset(registration, 0, size));
	fields->rcache = &module->rcache;
	fields->base = what->addr;
	fields->bound = fields->base + what->length - 1;
	fields->ref_count = 1;
	fields->flags = (uint32_t)(uintptr_t)what->argument;
	fields->rights[omh_opal.rights_index] = (int32_t)swap_rights(what->access);
	*since_of(module, registration) = omh_ompi_releases();
	status = module->transport.pin(module->transport.data, what->addr, what->length,
				       registration);
	if (status != ABI_SUCCESS) {
		free(registration);
		return status == ABI_OUT_OF_RESOURCE ? -ENOMEM : -EIO;
	}
	*key = registration;
	return 0;
}

static void unpin(void *context, void *key)
{
	const struct module *module = context;
	pthread_t last = atomic_load_explicit(&exiting, memory_order_relaxed);

	/* The transport's library is being torn down, which the background thread cannot know. */
	if (last && !pthread_equal(last, pthread_self()))
		return;
	/* As grdma does, keep what the transport has not let go of. */
	if (module->transport.unpin(module->transport.data, key) == ABI_SUCCESS)
		free(key);
}

/* ---- Open MPI's calls ---- */

__attribute__((noinline)) static void first_use(struct module *module, void *registration,
						struct omh_ref *ref)
{
	uint64_t before = atomic_fetch_add_explicit(&module->made, 1, memory_order_relaxed);

	atomic_store_explicit(&fields_of(registration)->context, ref, memory_order_relaxed);
	if ((before & (before - 1)) == 0)
		omh_outcome_count(module->outcome, module->cache);
}

static int hand_out(struct module *module, struct omh_ref *ref, void **out)
{
	void *registration = omh_ref_key(ref);

	*out = registration;
	/* Every use of one registration has the same reference, so a hit writes nothing. */
	if (!atomic_load_explicit(&fields_of(registration)->context, memory_order_relaxed))
		first_use(module, registration, ref);
	return ABI_SUCCESS;
}

static int get_from_stock(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags,
			  int32_t rights, void **out)
{
	struct module *module = module_of(rcache);
	int status;

	omh_outcome_registered(module->outcome);
	if (!(flags & ABI_CACHE_BYPASS) &&
	    !atomic_load_explicit(&module->stock_caches, memory_order_relaxed))
		atomic_store_explicit(&module->stock_caches, true, memory_order_relaxed);
	do
		status = module->stock->get(module->stock, addr, size, flags, rights, out);
	while (status == ABI_OUT_OF_RESOURCE && omh_cache_evict(module->cache, size + 1) == 0);
	return status;
}

/* Any flag, such as bypass, persist or strong ordering, asks for a registration of its own. */
__attribute__((noinline)) static int get_flagged(struct module *module, void *addr, size_t size,
						 uint32_t flags, unsigned access,
						 struct omh_ref **ref)
{
	const struct omh_get_attr attr = { sizeof(attr), OMH_GET_UNCACHED,
					   (void *)(uintptr_t)flags };

	return omh_cache_get_with(module->cache, addr, size, access, &attr, ref);
}

static int get(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags, int32_t rights,
	       void **out)
{
	struct module *module = module_of(rcache);
	unsigned access = swap_rights((unsigned)rights);
	struct omh_ref *ref;
	int error;

	if (flags & ABI_DEVICE_MEMORY)
		return get_from_stock(rcache, addr, size, flags, rights, out);
	error = flags ? get_flagged(module, addr, size, flags, access, &ref)
		      : omh_cache_get(module->cache, addr, size, access, &ref);
	if (!error)
		return hand_out(module, ref, out);
	*out = NULL;
	if (error == -EIO)
		return ABI_ERROR;
	/* grdma takes requests that we refuse, such as empty ones, and can evict device buffers. */
	return get_from_stock(rcache, addr, size, flags | ABI_CACHE_BYPASS, rights, out);
}

static int put(struct abi_rcache *rcache, void *registration)
{
	const struct module *module = module_of(rcache);
	const struct abi_registration *fields = fields_of(registration);

	if (fields->rcache != rcache)
		return module->stock->put(module->stock, registration);
	omh_ompi_check_use(fields, since_of(module, registration));
	omh_cache_put(module->cache, atomic_load_explicit(&fields->context, memory_order_relaxed));
	return ABI_SUCCESS;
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
	omh_ompi_note_release(addr, size);
	if (!atomic_load_explicit(&module->stock_caches, memory_order_relaxed))
		return ABI_SUCCESS;
	return module->stock->invalidate(module->stock, addr, size);
}

static bool evict(struct abi_rcache *rcache)
{
	const struct module *module = module_of(rcache);

	return omh_cache_evict(module->cache, 1) == 0 || module->stock->evict(module->stock);
}

/* ---- Life cycle ---- */

/* Below MPI_THREAD_MULTIPLE only the thread that is in MPI may call the transport. */
static int progress(void)
{
	if (pthread_mutex_trylock(&lock) != 0)
		return 0;
	for (const struct module *module = modules; module; module = module->next)
		omh_cache_progress(module->cache);
	pthread_mutex_unlock(&lock);
	return 0;
}

/* A program may exit without MPI_Finalize. */
static void at_exit(void)
{
	atomic_store_explicit(&exiting, pthread_self(), memory_order_relaxed);
	if (pthread_mutex_trylock(&lock) != 0)
		return;
	for (const struct module *module = modules; module; module = module->next)
		omh_outcome_count(module->outcome, module->cache);
	pthread_mutex_unlock(&lock);
}

static void finalize(struct abi_rcache *rcache)
{
	struct module *module = module_of(rcache), **link = &modules;

	pthread_mutex_lock(&lock);
	while (*link != module)
		link = &(*link)->next;
	*link = module->next;
	if (!modules)
		omh_opal.remove_progress(progress);
	pthread_mutex_unlock(&lock);
	omh_outcome_count(module->outcome, module->cache);
	omh_bridge_report_cache(BRIDGE, module->cache);
	omh_cache_abandon(module->cache);
	omh_finalize();
	module->stock->finalize(module->stock);
	free(module);
}

static int create_cache(struct module *module)
{
	const bool any_thread = *omh_opal.uses_threads;
	const struct omh_registrar registrar = {
		.size = sizeof(registrar),
		.reg_with = pin,
		.dereg = unpin,
		.context = module,
		.flags = any_thread ? OMH_REGISTRAR_DEREG_ANYWHERE : 0,
	};
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &registrar,
					     .flags = any_thread ? OMH_CACHE_BACKGROUND : 0 };
	int error = omh_init();

	if (error)
		return error;
	/* Where strict mode cannot be had, no caching keeps its promise, and grdma would not. */
	error = omh_strict_mode() ? 0 : omh_bridge_need(OMH_SUPPORT_RELEASE);
	if (!error)
		error = omh_cache_create(&attr, &module->cache);
	if (error)
		omh_finalize();
	return error;
}

static void enlist(struct module *module)
{
	static bool exit_arranged;

	pthread_mutex_lock(&lock);
	module->next = modules;
	modules = module;
	if (!*omh_opal.uses_threads)
		omh_opal.add_progress(progress);
	if (!exit_arranged)
		exit_arranged = atexit(at_exit) == 0;
	pthread_mutex_unlock(&lock);
}

struct abi_rcache *omh_ompi_module_create(const struct abi_transport *transport,
					  struct abi_rcache *stock)
{
	/* With mpi_leave_pinned=0, grdma shares what is in use and keeps nothing that can go stale.
	 */
	const bool keeps = *omh_opal.leave_pinned != 0 || *omh_opal.leave_pinned_pipeline;
	struct module *module = malloc(sizeof(*module));

	if (!module) {
		omh_set_error(-ENOMEM, "out of memory");
		return NULL;
	}
	*module = (struct module){
		.rcache = { stock->component, keeps ? get : get_from_stock, put, find, invalidate,
			    finalize, evict },
		.since_offset = round_up(transport->registration_size, sizeof(uint64_t)),
		.stock = stock,
		.transport = *transport,
	};
	if (create_cache(module) != 0) {
		free(module);
		return NULL;
	}
	module->outcome = omh_outcome_open(BRIDGE, OMH_OMPI_RUNTIME);
	omh_outcome_set(module->outcome, OMH_CACHED);
	enlist(module);
	return &module->rcache;
}
