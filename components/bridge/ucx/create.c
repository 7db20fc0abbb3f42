/* Decides what becomes of each cache that UCX creates: it is guarded, needs no guard, or is
 * declined. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "components/bridge/job/bridge.h"
#include "components/bridge/job/guard.h"
#include "components/bridge/job/loaded.h"
#include "hits.h"
#include "ucx.h"
#include "watches.h"

#define UCP_CACHE "ucp_rcache" /* the name of the one that UCP chooses protocols by */
#define PRINT_CONFIG 1	       /* UCS_CONFIG_PRINT_CONFIG */
#define USE_KNOWN_VERSION "(use UCX 1.13 to 1.22, or set UCX_RCACHE_ENABLE=n)"

/* How ucs_class_t starts. */
struct ucx_class {
	const char *name;
	size_t size;
};

/* Only libucp tells the version. A program that uses UCT alone has just the checks of the layout.
 */
static int check_version(unsigned *minor)
{
	void (*version)(unsigned *major, unsigned *minor, unsigned *release) =
		omh_bridge_symbol("libucp", "ucp_get_version");
	unsigned major, release;

	*minor = 0;
	if (!version)
		return 0;
	version(&major, minor, &release);
	if (major == 1 && *minor >= UCX_OLDEST_MINOR && *minor <= UCX_NEWEST_MINOR)
		return 0;
	return omh_set_error(-ENOTSUP, "the layout of UCX %u.%u is unknown " USE_KNOWN_VERSION,
			     major, *minor);
}

static void *ucs_symbol(ucx_create_fn *create, const char *name)
{
	void *library = omh_loaded_keep((const void *)create);
	void *symbol = library ? dlsym(library, name) : NULL;

	/* create may be that of another preload. */
	return symbol ? symbol : omh_bridge_symbol("libucs", name);
}

static bool is_code(const void *address)
{
	Dl_info info;

	return dladdr(address, &info);
}

/* The new cache must start with the parameters that it was given, where we expect each. */
static bool is_as_expected(const struct ucx_params *given, const struct ucx_params *copy,
			   const struct ucx_class *class)
{
	const struct ucx_params_tail *tail = ucx_tail_of(given), *copied = ucx_tail_of(copy);

	return class && class->size >= UCX_TABLE_REACH && copy->region_size == given->region_size &&
	       given->region_size > sizeof(struct ucx_region) && copied->events == tail->events &&
	       copied->ops == tail->ops && copied->context == tail->context &&
	       (uintptr_t)tail->ops >= (uintptr_t)1 << 16 &&
	       is_code((const void *)tail->ops->mem_reg) &&
	       is_code((const void *)tail->ops->mem_dereg);
}

static int guard(ucx_create_fn *create, const struct ucx_params *params, const char *name,
		 void *rcache, unsigned minor)
{
	const struct omh_ucx_functions functions = {
		.invalidate = ucs_symbol(create, "ucs_rcache_region_invalidate"),
		.put = ucs_symbol(create, "ucs_rcache_region_put"),
	};
	int error;

	if (!functions.invalidate || !functions.put ||
	    !is_as_expected(params, rcache, ucs_symbol(create, "ucs_rcache_t_class")))
		return omh_set_error(-ENOTSUP,
				     "this build of UCX has an unknown layout " USE_KNOWN_VERSION);
	error = omh_ucx_watches_open();
	/* Until 1.15 the transports have caches too, beneath that of UCP. */
	return error ? error
		     : omh_ucx_guard(rcache, &functions,
				     minor && minor < 16 && strcmp(name, UCP_CACHE) != 0);
}

/* Whether ucp_init would fail without its cache. UCX has files of settings too, so it is asked. */
static bool is_cache_demanded(void)
{
	ucx_status (*read)(const char *prefix, const char *file, void **config) =
		omh_bridge_symbol("libucp", "ucp_config_read");
	void (*print)(const void *config, FILE *stream, const char *title, int flags) =
		omh_bridge_symbol("libucp", "ucp_config_print");
	void (*release)(void *config) = omh_bridge_symbol("libucp", "ucp_config_release");
	char *text = NULL;
	bool demanded;
	FILE *stream;
	void *config;
	size_t size;

	if (!read || !print || !release || read(NULL, NULL, &config) != UCX_OK)
		return true;
	stream = open_memstream(&text, &size);
	if (stream)
		print(config, stream, "", PRINT_CONFIG);
	demanded = !stream || fclose(stream) != 0 || !strstr(text, "UCX_RCACHE_ENABLE=try");
	free(text);
	release(config);
	return demanded;
}

static bool has_gpu_runtime(void)
{
	char path[PATH_MAX];

	return omh_loaded_path("libcuda", path) || omh_loaded_path("libhsa-runtime64", path) ||
	       omh_loaded_path("libze_loader", path);
}

/*
 * UCP chooses protocols by whether it has a cache, so it is better off without one that could never
 * hit. A GPU's regions would still hit.
 */
static bool is_useless(const char *name)
{
	return strcmp(name, UCP_CACHE) == 0 && omh_ucx_watches_open() == 0 &&
	       !omh_guard_can_cache() && !has_gpu_runtime() && !is_cache_demanded();
}

static void open_doors(ucx_create_fn *create, struct ucx_handlers *handlers)
{
	const void *get = ucs_symbol(create, "ucs_rcache_get");
	const ElfW(Sym) *symbol = NULL;

#ifdef __GLIBC__
	dladdr1(get, &(Dl_info){ 0 }, (void **)&symbol, RTLD_DL_SYMENT);
#endif
	if (symbol && !handlers->get_size) {
		handlers->get_start = (uintptr_t)get;
		handlers->get_size = symbol->st_size;
	}
	omh_ucx_set_handlers(handlers);
}

ucx_status omh_bridge_ucx_create(const struct ucx_params *params, const char *name, void *stats,
				 void **rcache, ucx_create_fn *next, struct ucx_handlers *handlers)
{
	unsigned minor;
	int error = check_version(&minor);
	ucx_status status;

	if (!error && is_useless(name)) {
		omh_report_seen(OMH_RUNTIME_UCX, OMH_SEEN_UNCACHED);
		omh_guard_count(OMH_RUNTIME_UCX, (struct omh_counts){ 0 });
		return UCX_UNSUPPORTED;
	}
	status = next(params, name, stats, rcache);
	if (status != UCX_OK)
		return status;
	if (!error && !(ucx_tail_of(params)->events & UCX_EVENT_VM_UNMAPPED)) {
		/* It holds another process's memory, as xpmem's does, or only a GPU's. */
		omh_report_seen(OMH_RUNTIME_UCX, OMH_SEEN_NEVER_STALE);
	} else if (error || guard(next, params, name, *rcache, minor) != 0) {
		omh_report_unprotected(OMH_RUNTIME_UCX, "UCX's cache is not guarded",
				       omh_last_error());
	} else {
		open_doors(next, handlers);
		omh_report_seen(OMH_RUNTIME_UCX, OMH_SEEN_GUARDED);
	}
	return UCX_OK;
}
