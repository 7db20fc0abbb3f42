/*
 * A Level Zero GPU as a device. No release is reported, so each chunk carries its allocation's id.
 * Shared memory moves between the host and the GPU, and is served uncached.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/gpu.h"
#include "ze_api.h"

/* No pool of the driver's is larger. */
#define POOL_MAX ((uintptr_t)1 << 36)

/* Each needs another thread's free to fall within a few instructions. */
#define EXPORT_ATTEMPTS 3

static int ze_start(void)
{
	const struct ze_gpus *gpus;
	int result = 0;

	omh_runtimes_look();
	/* The loader obeys only the first zeInit, so ours must ask for every kind of driver. */
	if (!(gpus = omh_ze_list(false))) {
		result = omh_ze.zeInit(0);
		gpus = omh_ze_list(true);
	}
	if (gpus)
		return gpus->count;
	return omh_set_error(
		-ENODEV,
		"ze: zeInit found no GPU's driver (error %#x); if there is an Intel GPU, check access to /dev/dri",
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

/* The driver's own descriptor, or -1. */
static int borrow_dmabuf(const struct ze_gpu *ze, const void *addr)
{
	struct ze_descriptor export = { .kind = ZE_EXTERNAL_MEMORY_EXPORT_FD,
					.flags = ZE_DMA_BUF,
					.fd = -1 };

	return omh_ze_owns(ze, addr, &(struct ze_properties){ .next = &export }) ? export.fd : -1;
}

/* The driver closes a pool's descriptor when another thread frees a block of it, and the number
 * may then be any file's. So a copy counts only if the driver names the same file again. */
static int copy_dmabuf(const struct ze_gpu *ze, const void *addr)
{
	for (int attempt = 0, fd; attempt < EXPORT_ATTEMPTS && (fd = borrow_dmabuf(ze, addr)) >= 0;
	     attempt++) {
		const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

		if (copy < 0)
			continue;
		if (omh_is_same_file(copy, borrow_dmabuf(ze, addr)))
			return copy;
		close(copy);
	}
	return -1;
}

static int ze_export_fd(void *context, void *addr, size_t length, int *fd, uint64_t *offset)
{
	const struct omh_gpu *gpu = context;
	const struct ze_gpu *ze = gpu->handle;
	struct ze_properties first = { 0 }, last = { 0 };
	struct omh_chunk chunk = { 0 };
	struct stat file;

	if (!omh_ze_owns(ze, addr, &first) || (*fd = copy_dmabuf(ze, addr)) < 0)
		return omh_set_error(-ENOTSUP, "%s: the driver gave no dma-buf for %p", gpu->name,
				     addr);
	const bool runs_on =
		omh_ze_owns(ze, (char *)addr + length - 1, &last) && last.id != first.id;

	*offset = (uintptr_t)addr - start_of_pool(ze, (uintptr_t)addr, first.id);
	/* Where a mapping shows only part of its physical memory, no call says which part. */
	if (runs_on || fstat(*fd, &file) || *offset + length > (uint64_t)file.st_size ||
	    (!ze_query(context, addr, &chunk) && is_virtual(ze, &chunk) &&
	     chunk.length != (size_t)file.st_size)) {
		close(*fd);
		return omh_set_error(-ENOTSUP, "%s: no one dma-buf holds just the %zu bytes at %p",
				     gpu->name, length, addr);
	}
	return 0;
}

static void ze_describe(struct omh_gpu *gpu)
{
	const struct ze_gpu *ze = &omh_ze_list(false)->list[gpu->ordinal];

	gpu->handle = ze;
	/* libfabric wants to know the driver, and learns it from the name. */
	if (ze->driver_index)
		snprintf(gpu->name, sizeof(gpu->name), "ze:%u.%u", ze->driver_index,
			 ze->device_index);
	gpu->device.query = ze_query;
	gpu->device.export_fd = ze_export_fd;
}

static const struct ze_gpu *gpu_of(const struct omh_buffer *buffer)
{
	return buffer->gpu->handle;
}

/* A second context where that is harmless, so that the self-test also proves that the first sees
 * the program's memory. */
static int ze_enter(struct omh_buffer *buffer)
{
	buffer->context = gpu_of(buffer)->context;
	if (gpu_of(buffer)->context_allows_tracing)
		return 0;
	return omh_ze.zeContextCreate(gpu_of(buffer)->driver,
				      &(struct ze_descriptor){ .kind = ZE_CONTEXT_DESC },
				      &buffer->context);
}

static int ze_leave(struct omh_buffer *buffer)
{
	return buffer->context == gpu_of(buffer)->context
		       ? 0
		       : omh_ze.zeContextDestroy(buffer->context);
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
	.never_cached = "shared memory, which the driver moves with no change of id",
	.start = ze_start,
	.describe = ze_describe,
	.enter = ze_enter,
	.leave = ze_leave,
	.allocate = ze_allocate,
	.free = ze_free,
	.may_keep_freed = true,
	.reserve = ze_reserve,
	.unreserve = ze_unreserve,
	.map = ze_map,
	.unmap = ze_unmap,
};
