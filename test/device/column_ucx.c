/* UCX's column: its ucs_rcache with the events and the CUDA hooks that its verbs transport uses. */
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>
#include <unistd.h>

#include "column.h"

struct region {
	ucs_rcache_region_t super;
	void *key;
};

static const struct omh_registrar *pins;
static ucs_rcache_t *cache;

static ucs_status_t reg(void *context, ucs_rcache_t *rcache, void *arg, ucs_rcache_region_t *region,
			uint16_t flags)
{
	const struct omh_registration what = { .addr = (void *)region->super.start,
					       .length = region->super.end - region->super.start,
					       .dmabuf_fd = -1 };

	return pins->reg_with(NULL, &what, &((struct region *)region)->key) ? UCS_ERR_IO_ERROR
									    : UCS_OK;
}

static void dereg(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region)
{
	pins->dereg(NULL, ((struct region *)region)->key);
}

static void merge(void *context, ucs_rcache_t *rcache, void *arg, ucs_rcache_region_t *region)
{
}

bool column_start(const struct omh_gpu *gpu, const struct omh_registrar *registrar,
		  const char *variant)
{
	static const ucs_rcache_ops_t ops = { .mem_reg = reg, .mem_dereg = dereg, .merge = merge };
	ucs_rcache_params_t params;

	pins = registrar;
	ucs_rcache_set_default_params(&params);
	params.region_struct_size = sizeof(struct region);
	params.ucm_events = UCM_EVENT_VM_UNMAPPED | UCM_EVENT_MEM_TYPE_FREE;
	params.ops = &ops;
	return ucs_rcache_create(&params, "column", NULL, &cache) == UCS_OK;
}

uint64_t column_use(void *addr, size_t length, uint64_t (*transfer)(const void *key))
{
	ucs_rcache_region_t *region;

	if (ucs_rcache_get(cache, addr, length, (size_t)getpagesize(), PROT_READ | PROT_WRITE, NULL,
			   &region) != UCS_OK)
		return 0;
	const uint64_t serial = transfer(((struct region *)region)->key);

	ucs_rcache_region_put(cache, region);
	return serial;
}
