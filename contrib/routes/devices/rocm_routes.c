/* How ROCm releases device memory. Each runs in a trial's child. */
#include "components/device/rocm/rocm_api.h"
#include "device_routes.h"

static int core_free(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_memory_free(buffer->addr);
}

static int share(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_ipc_memory_create(buffer->addr, buffer->length,
						  (void *)buffer->shared);
}

static int attach(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_ipc_memory_attach((void *)buffer->shared, buffer->length, 1,
						  (void *const *)&buffer->gpu->handle,
						  &buffer->addr);
}

static int detach(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_ipc_memory_detach(buffer->addr);
}

static int take_after_init(struct omh_buffer *buffer)
{
	const int result = omh_rocm.hsa_init();

	return result ? result : omh_rocm_vendor.allocate(buffer);
}

static int shut_down(struct omh_buffer *buffer)
{
	(void)buffer;
	return omh_rocm.hsa_shut_down();
}

const struct device_route rocm_routes[] = {
	{ .name = "hsa_amd_memory_pool_free" },
	{ .name = "hsa_amd_memory_pool_free, small block", .length = 8192 },
	{ .name = "hsa_memory_free", .release = core_free },
	{ .name = "hsa_amd_vmem_unmap", .take = omh_buffer_map, .release = omh_buffer_unmap },
	{ .name = "hsa_amd_vmem_unmap, middle chunk",
	  .take = omh_buffer_map,
	  .release = omh_buffer_unmap_middle },
	{ .name = "hsa_amd_ipc_memory_detach", .take = attach, .release = detach, .share = share },
	{ .name = "hsa_shut_down", .take = take_after_init, .release = shut_down },
	{ 0 },
};
