/* UCX's ucs_rcache with its default hooks, through the installed header. */
#include <err.h>
#include <stdlib.h>
#include <ucm/api/ucm.h>
#include <ucp/api/ucp_version.h>
#include <ucs/memory/rcache.h>
#include <unistd.h>

#include "loops.h"

#define NAME "UCX " UCS_PP_MAKE_STRING(UCP_API_MAJOR) "." UCS_PP_MAKE_STRING(UCP_API_MINOR)

struct region {
	ucs_rcache_region_t super;
	void *key;
};

static ucs_rcache_t *cache;
static size_t page_size;

INLINE void check(ucs_status_t status)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s", ucs_status_string(status));
}

INLINE void *cache_get(char *buffer, size_t length)
{
	ucs_rcache_region_t *region;

#ifdef UCX_GET_TAKES_ALIGNMENT
	check(ucs_rcache_get(cache, buffer, length, page_size, PROT_READ | PROT_WRITE, NULL,
			     &region));
#else
	check(ucs_rcache_get(cache, buffer, length, PROT_READ | PROT_WRITE, NULL, &region));
#endif
	return region;
}

INLINE void *cache_key(void *ref)
{
	return ((struct region *)ref)->key;
}

INLINE void cache_put(void *ref)
{
	ucs_rcache_region_put(cache, ref);
}

static ucs_status_t reg(void *context, ucs_rcache_t *rcache, void *arg, ucs_rcache_region_t *region,
			uint16_t flags)
{
	const struct omh_registrar *registrar = context;

	(void)rcache, (void)arg, (void)flags;
	if (registrar->reg(registrar->context, (void *)region->super.start,
			   region->super.end - region->super.start, ACCESS,
			   &((struct region *)region)->key))
		return UCS_ERR_IO_ERROR;
	return UCS_OK;
}

static void dereg(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region)
{
	const struct omh_registrar *registrar = context;

	(void)rcache;
	registrar->dereg(registrar->context, cache_key(region));
}

static void dump(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region, char *text,
		 size_t size)
{
	(void)context, (void)rcache, (void)region, (void)size;
	*text = '\0';
}

#ifdef UCX_HAS_MERGE
static void merge(void *context, ucs_rcache_t *rcache, void *arg, ucs_rcache_region_t *region)
{
	(void)context, (void)rcache, (void)arg, (void)region;
}
#endif

static const char *cache_open(const struct contender_options *options)
{
	static ucs_rcache_ops_t ops = { .mem_reg = reg, .mem_dereg = dereg, .dump_region = dump };
	ucs_rcache_params_t params = {
		.region_struct_size = sizeof(struct region),
		.ucm_events = UCM_EVENT_VM_UNMAPPED,
		.ucm_event_priority = 1000,
		.ops = &ops,
		.context = (void *)options->registrar,
		.max_regions = options->max_regions,
		.max_size = options->max_bytes,
		.max_unreleased = SIZE_MAX,
	};

	page_size = (size_t)sysconf(_SC_PAGESIZE);
#ifndef UCX_GET_TAKES_ALIGNMENT
	params.alignment = params.max_alignment = page_size;
#endif
#ifdef UCX_HAS_MERGE
	ops.merge = merge;
#endif
#ifdef UCX_HAS_LRU_LOCK
	params.flags = options->threads ? UCS_RCACHE_FLAG_NEED_LRU_LOCK : 0;
#endif
	check(ucs_rcache_create(&params, "bench", NULL, &cache));
	return NAME;
}

static void ignore_event(ucm_event_type_t type, ucm_event_t *event, void *arg)
{
	(void)type, (void)event, (void)arg;
}

/* These two are all that libucm needs of libucs. Its GPU modules are thus left out. */
void ucs_load_modules(void)
{
}

int ucs_sys_is_dynamic_lib(void)
{
	return 1;
}

/* With libucm alone loaded: libucs would do half of this in its constructor. */
static const char *open_hooks(void)
{
	if (ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 1000, ignore_event, NULL) != UCS_OK)
		errx(EXIT_SKIP, "UCX cannot set its hooks up here");
	return NAME;
}

const struct contender contender = { .open = cache_open,
				     .open_hooks = open_hooks,
				     .loops = &loops };
