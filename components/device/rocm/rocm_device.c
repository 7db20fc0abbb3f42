/*
 * A ROCm GPU as a device. The runtime calls back before it frees an allocation. It has neither
 * events nor ids for virtual and imported memory, so those are served uncached.
 */
#include <errno.h>

#include "../common/gpu.h"
#include "rocm_api.h"

/* The runtime's last shutdown frees everything with no callback, so this reference is kept. */
static int rocm_start(void)
{
	struct rocm_gpus gpus;
	int result = omh_rocm.hsa_init();

	if (result || (result = omh_rocm_list(&gpus)))
		return omh_set_error(
			-ENODEV,
			"rocm: hsa_init failed with error %#x; if there is an AMD GPU, check access to /dev/kfd",
			(unsigned)result);
	return gpus.count;
}

static int rocm_query(void *context, const void *addr, struct omh_chunk *chunk)
{
	const struct omh_gpu *gpu = context;
	struct rocm_pointer_info info;
	const enum rocm_memory memory = omh_rocm_memory_at(addr, &info);

	if (memory == ROCM_VIRTUAL) {
		/* No call gives the bounds of a virtual mapping, so the registrar finds small
		 * holes. */
		chunk->base = (void *)((uintptr_t)addr & -OMH_PIECE);
		chunk->length = OMH_PIECE;
		return omh_rocm_may_use(addr, (void *)gpu->handle) ? 0 : -ENOENT;
	}
	if ((memory != ROCM_ALLOCATED && memory != ROCM_IMPORTED) || info.agent != gpu->handle)
		return -ENOENT;
	chunk->base = info.base;
	chunk->length = info.length;
	if (memory == ROCM_ALLOCATED && !gpu->uncached[OMH_GPU_ALLOCATED])
		chunk->flags = OMH_CHUNK_REPORTED;
	return 0;
}

static void report(void *addr, void *length)
{
	omh_gpu_report(addr, (size_t)length);
}

static int rocm_prepare(void *context, const struct omh_chunk *chunk)
{
	const struct omh_gpu *gpu = context;
	int result;

	if (!(chunk->flags & OMH_CHUNK_REPORTED))
		return 0;
	/* The runtime would keep one for each miss. No free can come between, during a get. */
	omh_rocm.hsa_amd_deregister_deallocation_callback(chunk->base, report);
	result = omh_rocm.hsa_amd_register_deallocation_callback(chunk->base, report,
								 (void *)chunk->length);
	if (!result)
		return 0;
	return omh_set_error(-EIO, "%s: the runtime will not report the release of %p: error %#x",
			     gpu->name, chunk->base, (unsigned)result);
}

static int rocm_export_fd(void *context, void *addr, size_t length, int *fd, uint64_t *offset)
{
	const struct omh_gpu *gpu = context;
	struct rocm_pointer_info info;
	int result;

	/* The runtime follows a null pointer if it is asked to export an import. */
	if (omh_rocm_memory_at(addr, &info) != ROCM_ALLOCATED)
		return omh_set_error(-ENOTSUP,
				     "%s: only the process's own allocations have a dma-buf",
				     gpu->name);
	if (!(result = omh_rocm.hsa_amd_portable_export_dmabuf(addr, length, fd, offset)))
		return 0;
	return omh_set_error(-ENOTSUP, "%s: the export of a dma-buf failed with error %#x",
			     gpu->name, (unsigned)result);
}

static void rocm_describe(struct omh_gpu *gpu)
{
	struct rocm_gpus gpus;

	omh_rocm_list(&gpus);
	gpu->handle = gpus.agents[gpu->ordinal];
	gpu->device.query = rocm_query;
	gpu->device.prepare = rocm_prepare;
	if (omh_rocm.hsa_amd_portable_export_dmabuf)
		gpu->device.export_fd = rocm_export_fd;
	gpu->uncached[OMH_GPU_VIRTUAL] = "the runtime does not report an unmap";
}

static int keep_if_usable(void *pool, void *result)
{
	bool is_allowed = false;
	int segment;

	if (!*(void **)result &&
	    !omh_rocm.hsa_amd_memory_pool_get_info(pool, ROCM_POOL_INFO_SEGMENT, &segment) &&
	    !omh_rocm.hsa_amd_memory_pool_get_info(pool, ROCM_POOL_INFO_RUNTIME_ALLOC_ALLOWED,
						   &is_allowed) &&
	    segment == ROCM_SEGMENT_GLOBAL && is_allowed)
		*(void **)result = pool;
	return 0;
}

/* The context is the GPU's first pool. */
static int rocm_enter(struct omh_buffer *buffer)
{
	buffer->context = NULL;
	return omh_rocm.hsa_amd_agent_iterate_memory_pools(
		(void *)buffer->gpu->handle, keep_if_usable, (void *)&buffer->context);
}

static int rocm_allocate(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_memory_pool_allocate(buffer->context, buffer->length, 0,
						     &buffer->addr);
}

static int rocm_free(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_memory_pool_free(buffer->addr);
}

static int rocm_reserve(struct omh_buffer *buffer)
{
	if (!omh_rocm.hsa_amd_vmem_address_reserve)
		return -ENOSYS;
	return omh_rocm.hsa_amd_vmem_address_reserve(&buffer->addr, buffer->length, 0, 0);
}

static int rocm_unreserve(struct omh_buffer *buffer)
{
	return omh_rocm.hsa_amd_vmem_address_free(buffer->addr, buffer->length);
}

static int rocm_unmap(struct omh_buffer *buffer, void *piece, void *handle)
{
	const int result = omh_rocm.hsa_amd_vmem_unmap(piece, OMH_PIECE);

	(void)buffer;
	omh_rocm.hsa_amd_vmem_handle_release(handle);
	return result;
}

static int rocm_map(struct omh_buffer *buffer, void *piece, void **handle)
{
	const struct rocm_access access = { ROCM_ACCESS_PERMISSION_RW,
					    (void *)buffer->gpu->handle };
	int result = omh_rocm.hsa_amd_vmem_handle_create(buffer->context, OMH_PIECE,
							 ROCM_MEMORY_TYPE_PINNED, 0, handle);

	if (!result && ((result = omh_rocm.hsa_amd_vmem_map(piece, OMH_PIECE, 0, *handle, 0)) ||
			(result = omh_rocm.hsa_amd_vmem_set_access(piece, OMH_PIECE, &access, 1))))
		rocm_unmap(buffer, piece, *handle);
	return result;
}

const struct omh_vendor omh_rocm_vendor = {
	.name = "rocm",
	.runtime = &omh_rocm_runtime,
	.never_cached = "memory of another process, whose release ROCm does not report",
	.start = rocm_start,
	.describe = rocm_describe,
	.enter = rocm_enter,
	.allocate = rocm_allocate,
	.free = rocm_free,
	.reserve = rocm_reserve,
	.unreserve = rocm_unreserve,
	.map = rocm_map,
	.unmap = rocm_unmap,
};
