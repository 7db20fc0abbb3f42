/* UCX's ucs_rcache, created as a memory domain does it. */
#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>
#include <uct/api/version.h>

#include "opal_memhooks_ucx.h"
#include "runtime.h"

#define ALIGNS_EACH_GET (UCT_API >= UCT_VERSION(1, 17))

struct region {
	ucs_rcache_region_t base;
	uint32_t stamp;
};

static ucs_rcache_t *caches[CACHES];

uint32_t runtime_stamp(void *handle)
{
	return ((struct region *)handle)->stamp;
}

static ucs_status_t count(void *context, ucs_rcache_t *cache, void *arg,
			  ucs_rcache_region_t *region, uint16_t flags)
{
	(void)context, (void)cache, (void)flags;
	/* The last argument of the get, which has been through the preload. */
	CHECK(arg == caches);
	((struct region *)region)->stamp = on_registration((void *)region->super.start);
	return UCS_OK;
}

static void nothing(void)
{
}

int runtime_attach(void)
{
	int error = omh_ucx_attach();

	if (error)
		return error;
	CHECK(omh_ucx_detach() == 0);
	CHECK(omh_ucx_detach() == -EINVAL);
	CHECK(omh_ucx_attach() == 0);
	CHECK(omh_ucx_attach() == 0);
	return omh_ucx_detach();
}

bool runtime_open(void)
{
	static const ucs_rcache_ops_t ops = {
		.mem_reg = count,
		.mem_dereg = (void *)nothing,
		.dump_region = (void *)nothing,
#if UCT_API >= UCT_VERSION(1, 18)
		.merge = (void *)nothing,
#endif
	};
	ucs_rcache_params_t params = {
		.region_struct_size = sizeof(struct region),
		.ucm_events = getenv("RCACHE_NO_EVENTS") ? 0 : UCM_EVENT_VM_UNMAPPED,
		.ucm_event_priority = 1000,
		.ops = &ops,
		.max_regions = ULONG_MAX,
		.max_size = SIZE_MAX,
		.max_unreleased = SIZE_MAX,
#if UCT_API >= UCT_VERSION(1, 21)
		.flags = UCS_RCACHE_FLAG_NEED_LRU_LOCK,
#elif ALIGNS_EACH_GET
		/* As UCP does it. */
		.flags = UCS_RCACHE_FLAG_SYNC_EVENTS,
#else
		.alignment = (size_t)getpagesize(),
		.max_alignment = (size_t)getpagesize(),
#endif
	};

	for (int i = 0; i < CACHES; i++)
		if (ucs_rcache_create(&params, i ? "second" : "first", NULL, &caches[i]) != UCS_OK)
			return false;
	return true;
}

void runtime_close(void)
{
	for (int i = 0; i < CACHES; i++)
		ucs_rcache_destroy(caches[i]);
}

void *runtime_get(int cache, void *addr, size_t length)
{
	ucs_rcache_region_t *region;
	ucs_status_t status = ucs_rcache_get(caches[cache], addr, length,
#if ALIGNS_EACH_GET
					     UCS_RCACHE_MIN_ALIGNMENT,
#endif
					     PROT_READ | PROT_WRITE, caches, &region);

	CHECK(status == UCS_OK);
	return region;
}

void runtime_put(int cache, void *handle)
{
	ucs_rcache_region_put(caches[cache], handle);
}
