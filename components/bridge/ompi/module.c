/* The life of a module, from its creation to the end of the process, and its cache's registrar. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"
#include "in_use.h"
#include "private.h"

#define CACHE_LINE 64 /* to which grdma aligns a registration */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static _Atomic pthread_t exiting; /* the thread that called exit, or 0 */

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
	*since_of(module, registration) = omh_noted_count();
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
	for (struct module *module = modules; module; module = module->next)
		omh_ompi_report(module);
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
	omh_ompi_report(module);
	omh_report_counts(OMH_RUNTIME_OPEN_MPI,
			  &(struct omh_counts){ .pinned_bytes = -module->reported.pinned_bytes });
	omh_bridge_print_cache("ompi-rcache", module->cache);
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
					     .flags = OMH_CACHE_WHOLE_LIMIT |
						      (any_thread ? OMH_CACHE_BACKGROUND : 0) };
	int error = omh_bridge_init();

	if (error)
		return error;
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
	const bool keeps = omh_opal_leaves_pinned();
	struct module *module = malloc(sizeof(*module));

	if (!module) {
		omh_set_error(-ENOMEM, "out of memory");
		return NULL;
	}
	*module = (struct module){
		.rcache = { .component = stock->component, .finalize = finalize },
		.since_offset = round_up(transport->registration_size, sizeof(uint64_t)),
		.stock = stock,
		.transport = *transport,
		.reporting = PTHREAD_MUTEX_INITIALIZER,
	};
	omh_ompi_set_calls(&module->rcache, keeps);
	if (create_cache(module) != 0) {
		free(module);
		return NULL;
	}
	if (keeps)
		omh_report_seen(OMH_RUNTIME_OPEN_MPI, OMH_SEEN_OUR_CACHE);
	enlist(module);
	return &module->rcache;
}
