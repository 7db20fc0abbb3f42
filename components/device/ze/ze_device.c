/*
 * A Level Zero GPU as a device. No release is reported, so each chunk carries its allocation's id.
 * Shared memory moves between the host and the GPU, and is served uncached.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "../common/gpu.h"
#include "ze_api.h"

/* No pool of the driver's is larger. */
#define POOL_MAX ((uintptr_t)1 << 36)

static int ze_start(void)
{
	const int result = omh_ze.zeInit(ZE_GPU_ONLY);
	const struct ze_gpus *gpus = result ? NULL : omh_ze_list();

	if (gpus)
		return gpus->count;
	return omh_set_error(
		-ENODEV,
		"ze: zeInit found no GPU's driver (error %#x); can this user open /dev/dri?",
		(unsigned)result);
}

static bool is_virtual(const struct ze_gpu *gpu, const struct omh_chunk *chunk)
{
	size_t length;
	int access;

	return !omh_ze.zeVirtualMemGetAccessAttribute(gpu->context, chunk->base, chunk->length,
						      &access, &length);
}

static int ze_query(void *context, const void *addr, struct omh_chunk *chunk)
{
	const struct omh_gpu *gpu = context;
	const struct ze_gpu *ze = gpu->handle;
	const bool allocated = !gpu->uncached[OMH_GPU_ALLOCATED],
		   virtual = !gpu->uncached[OMH_GPU_VIRTUAL];
	struct ze_properties properties = { 0 };

	if (!omh_ze_owns(ze, addr, &properties) ||
	    omh_ze.zeMemGetAddressRange(ze->context, addr, &chunk->base, &chunk->length))
		return -ENOENT;
	chunk->id[0] = properties.id;
	/* The kinds are told apart only where the self-test has found them to differ. */
	if (properties.type == ZE_TYPE_DEVICE &&
	    (allocated != virtual && is_virtual(ze, chunk) ? virtual : allocated))
		chunk->flags = OMH_CHUNK_HAS_ID;
	return 0;
}

/* Intel's driver carves small blocks from a pool. They share its id, and its dma-buf. */
static uintptr_t start_of_pool(const struct ze_gpu *gpu, uintptr_t start, uint64_t id)
{
	for (uintptr_t step = POOL_MAX; step; step /= 2) {
		struct ze_properties properties = { 0 };

		if (omh_ze_owns(gpu, (void *)(start - step), &properties) && properties.id == id)
			start -= step;
	}
	return start;
}

static int ze_export_fd(void *context, void *addr, size_t length, int *fd, uint64_t *offset)
{
	const struct omh_gpu *gpu = context;
	const struct ze_gpu *ze = gpu->handle;
	struct ze_descriptor export = { .kind = ZE_EXTERNAL_MEMORY_EXPORT_FD,
					.flags = ZE_DMA_BUF,
					.fd = -1 };
	struct ze_properties properties = { .next = &export }, last = { 0 };
	struct omh_chunk chunk = { 0 };

	if (!omh_ze_owns(ze, addr, &properties) || export.fd < 0)
		return omh_set_error(-ENOTSUP, "%s: the driver has no dma-buf for %p", gpu->name,
				     addr);
	const uintptr_t start = start_of_pool(ze, (uintptr_t)addr, properties.id);
	const off_t size = lseek(export.fd, 0, SEEK_END);
	const bool runs_on =
		omh_ze_owns(ze, (char *)addr + length - 1, &last) && last.id != properties.id;

	/* Where a mapping shows only part of its physical memory, no call says which part. */
	*offset = (uintptr_t)addr - start;
	if (runs_on || size < 0 || *offset + length > (uint64_t)size ||
	    (!ze_query(context, addr, &chunk) && is_virtual(ze, &chunk) &&
	     chunk.length != (size_t)size))
		return omh_set_error(-ENOTSUP, "%s: no one dma-buf holds just the %zu bytes at %p",
				     gpu->name, length, addr);
	/* The driver keeps its descriptor until the memory is freed. */
	*fd = fcntl(export.fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? omh_set_error(-errno, "%s: no descriptor is free", gpu->name) : 0;
}

static void ze_describe(struct omh_gpu *gpu)
{
	gpu->handle = &omh_ze_list()->list[gpu->ordinal];
	gpu->device.query = ze_query;
	gpu->device.export_fd = ze_export_fd;
}

static const struct ze_gpu *gpu_of(const struct omh_buffer *buffer)
{
	return buffer->gpu->handle;
}

/* A second context, so that the self-test also proves that ours sees the program's memory. */
static int ze_enter(struct omh_buffer *buffer)
{
	return omh_ze.zeContextCreate(gpu_of(buffer)->driver,
				      &(struct ze_descriptor){ .kind = ZE_CONTEXT_DESC },
				      &buffer->context);
}

static int ze_leave(struct omh_buffer *buffer)
{
	return omh_ze.zeContextDestroy(buffer->context);
}

static int ze_allocate(struct omh_buffer *buffer)
{
	return omh_ze.zeMemAllocDevice(buffer->context,
				       &(struct ze_descriptor){ .kind = ZE_DEVICE_MEM_ALLOC_DESC },
				       buffer->length, 0, gpu_of(buffer)->device, &buffer->addr);
}

static int ze_free(struct omh_buffer *buffer)
{
	return omh_ze.zeMemFree(buffer->context, buffer->addr);
}

static int ze_reserve(struct omh_buffer *buffer)
{
	return omh_ze.zeVirtualMemReserve(buffer->context, NULL, buffer->length, &buffer->addr);
}

static int ze_unreserve(struct omh_buffer *buffer)
{
	return omh_ze.zeVirtualMemFree(buffer->context, buffer->addr, buffer->length);
}

static int ze_unmap(struct omh_buffer *buffer, void *piece, void *handle)
{
	const int result = omh_ze.zeVirtualMemUnmap(buffer->context, piece, OMH_PIECE);

	omh_ze.zePhysicalMemDestroy(buffer->context, handle);
	return result;
}

static int ze_map(struct omh_buffer *buffer, void *piece, void **handle)
{
	struct ze_descriptor physical = { .kind = ZE_PHYSICAL_MEM_DESC, .size = OMH_PIECE };
	int result = omh_ze.zePhysicalMemCreate(buffer->context, gpu_of(buffer)->device, &physical,
						handle);

	if (!result && (result = omh_ze.zeVirtualMemMap(buffer->context, piece, OMH_PIECE, *handle,
							0, ZE_READWRITE)))
		omh_ze.zePhysicalMemDestroy(buffer->context, *handle);
	return result;
}

const struct omh_vendor omh_ze_vendor = {
	.name = "ze",
	.runtime = &omh_ze_runtime,
	.start = ze_start,
	.describe = ze_describe,
	.enter = ze_enter,
	.leave = ze_leave,
	.allocate = ze_allocate,
	.free = ze_free,
	.reserve = ze_reserve,
	.unreserve = ze_unreserve,
	.map = ze_map,
	.unmap = ze_unmap,
};
