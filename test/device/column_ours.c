/* Our columns: "device" is the add-on, "host" a host cache, and "deaf" has no defence at all. */
#include <errno.h>
#include <string.h>

#include "column.h"
#include "components/device/rocm/rocm_api.h"

static struct omh_cache *cache;

/* It promises reports, and makes none. */
static int query_deafly(void *context, const void *addr, struct omh_chunk *chunk)
{
	const struct vram_block *block = vram_find(addr);

	if (!block)
		return -ENOENT;
	chunk->base = block->addr;
	chunk->length = block->length;
	chunk->flags = OMH_CHUNK_REPORTED;
	return 0;
}

bool column_start(const struct omh_gpu *gpu, const struct omh_registrar *registrar,
		  const char *variant)
{
	static const struct omh_device deaf = { .size = sizeof(deaf), .query = query_deafly };
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = registrar };

	if (!strcmp(variant, "device"))
		attr.device = &gpu->device;
	if (!strcmp(variant, "deaf")) {
		attr.device = &deaf;
		if (gpu->vendor == &omh_rocm_vendor)
			omh_rocm.hsa_shut_down(); /* the reference that the add-on keeps */
	}
	return !omh_init() && !omh_cache_create(&attr, &cache);
}

uint64_t column_use(void *addr, size_t length, uint64_t (*transfer)(const void *key))
{
	struct omh_ref *ref;

	if (omh_cache_get(cache, addr, length, OMH_ACCESS_REMOTE_READ, &ref))
		return 0;
	const uint64_t serial = transfer(omh_ref_key(ref));

	omh_cache_put(cache, ref);
	return serial;
}
