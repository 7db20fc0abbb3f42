/*
 * A CUDA GPU as a device. CUDA reports no release, so each chunk carries its buffer's id and that
 * of the physical block behind it. Managed and stream-ordered memory is served uncached.
 */
#include <errno.h>

#include "../common/gpu.h"
#include "cuda_api.h"

/* The first with cuCtxSetFlags, without which virtual memory cannot be made safe for RDMA. */
#define OLDEST_VERSION 12010

static int fail(int error, const char *name, const char *call, int result)
{
	const char *text = NULL;

	omh_cuda.cuGetErrorString(result, &text);
	return omh_set_error(error, "%s: %s failed with error %d: %s", name, call, result,
			     text ? text : "unknown");
}

static int cuda_start(void)
{
	int version = 0, count = 0, result;

	omh_cuda.cuDriverGetVersion(&version);
	if (version < OLDEST_VERSION)
		return omh_set_error(
			-ENOTSUP, "cuda: the driver is for CUDA %d.%d; update it to 12.1 or later",
			version / 1000, version % 1000 / 10);
	if ((result = omh_cuda.cuInit(0)) || (result = omh_cuda.cuDeviceGetCount(&count)))
		return fail(result == CUDA_NO_DEVICE ? -ENODEV : -EIO, "cuda", "cuInit", result);
	return count;
}

static bool is_current(const struct omh_gpu *gpu)
{
	int current;

	return !omh_cuda.cuCtxGetDevice(&current) && current == gpu->number;
}

/* Of the context that cuda_enter() would choose. One that is not active makes no copies. */
static bool has_synchronous_copies(const struct omh_gpu *gpu)
{
	unsigned flags = 0;
	int is_active = 1;

	if (is_current(gpu) ? omh_cuda.cuCtxGetFlags(&flags)
			    : omh_cuda.cuDevicePrimaryCtxGetState(gpu->number, &flags, &is_active))
		return false;
	return !is_active || flags & CUDA_CTX_SYNC_MEMOPS;
}

static int cuda_query(void *context, const void *addr, struct omh_chunk *chunk)
{
	static const int attributes[] = {
		CUDA_SYNC_MEMOPS,	CUDA_BUFFER_ID,	     CUDA_RANGE_START_ADDR,
		CUDA_RANGE_SIZE,	CUDA_DEVICE_ORDINAL, CUDA_MEMORY_TYPE,
		CUDA_IS_MANAGED,	CUDA_CONTEXT,	     CUDA_MEMPOOL_HANDLE,
		CUDA_MAPPING_BASE_ADDR, CUDA_MAPPING_SIZE,   CUDA_MEMORY_BLOCK_ID,
	};
	const struct omh_gpu *gpu = context;
	uintptr_t start = 0, length = 0, owner = 0, pool = 0, mapping = 0, mapping_length = 0;
	int ordinal = -1, type = 0, is_managed = 0, is_synchronous = 0, result;
	void *values[] = { &is_synchronous, &chunk->id[0], &start,	    &length,
			   &ordinal,	    &type,	   &is_managed,	    &owner,
			   &pool,	    &mapping,	   &mapping_length, &chunk->id[1] };
	unsigned count = sizeof(values) / sizeof(values[0]);

	/* This call's page does not promise the last three. If the driver refuses them, the
	 * self-test finds out what can be cached without. */
	while ((result = omh_cuda.cuPointerGetAttributes(count, attributes, values, addr)) ==
		       CUDA_INVALID_VALUE &&
	       attributes[count - 1] != CUDA_MEMPOOL_HANDLE)
		count--;
	if (result || ordinal != gpu->ordinal || (type != CUDA_MEMORYTYPE_DEVICE && !is_managed))
		return -ENOENT;
	/* A small allocation is part of a mapping, and a mapping is part of a virtual range. */
	if (mapping_length) {
		const uintptr_t end = start + length, mapping_end = mapping + mapping_length;

		start = start > mapping ? start : mapping;
		length = (end < mapping_end ? end : mapping_end) - start;
	}
	if ((uintptr_t)addr - start >= length)
		return -ENOENT;
	chunk->base = (void *)start;
	chunk->length = length;
	if (is_managed || pool || gpu->uncached[owner ? OMH_GPU_ALLOCATED : OMH_GPU_VIRTUAL])
		return 0;
	chunk->flags = OMH_CHUNK_HAS_ID;
	/* The program can clear either flag, and clears the context's whenever it sets another. */
	if (!is_synchronous && !has_synchronous_copies(gpu))
		chunk->flags |= OMH_CHUNK_UNPREPARED;
	return 0;
}

/* Keeps the thread's context if that is on this GPU, and otherwise pushes the primary one. */
static int cuda_enter(struct omh_buffer *buffer)
{
	const int number = buffer->gpu->number;
	int result;

	buffer->context = NULL;
	if (is_current(buffer->gpu))
		return 0;
	result = omh_cuda.cuDevicePrimaryCtxRetain(&buffer->context, number);
	if (!result && (result = omh_cuda.cuCtxPushCurrent_v2(buffer->context)))
		omh_cuda.cuDevicePrimaryCtxRelease_v2(number);
	return result;
}

static int cuda_leave(struct omh_buffer *buffer)
{
	if (!buffer->context)
		return 0;
	omh_cuda.cuCtxPopCurrent_v2(&buffer->context);
	return omh_cuda.cuDevicePrimaryCtxRelease_v2(buffer->gpu->number);
}

/* Otherwise a cuMemcpy may return before its bytes are where an adapter would read them. */
static int cuda_prepare(void *context, const struct omh_chunk *chunk)
{
	struct omh_buffer buffer = { .gpu = context };
	unsigned flags = 0;
	int result;

	if (!omh_cuda.cuPointerSetAttribute(&(unsigned){ 1 }, CUDA_SYNC_MEMOPS, chunk->base))
		return 0;
	/* Virtual memory has no such attribute, and only the context's flag covers it. */
	if (has_synchronous_copies(buffer.gpu))
		return 0;
	if (!(result = cuda_enter(&buffer))) {
		if (!(result = omh_cuda.cuCtxGetFlags(&flags)))
			result = omh_cuda.cuCtxSetFlags(flags | CUDA_CTX_SYNC_MEMOPS);
		cuda_leave(&buffer);
	}
	return result ? fail(-EIO, buffer.gpu->name, "setting SYNC_MEMOPS", result) : 0;
}

static int cuda_export_fd(void *context, void *addr, size_t length, int *fd, uint64_t *offset)
{
	struct omh_buffer buffer = { .gpu = context };
	int result = cuda_enter(&buffer);

	if (!result) {
		result = omh_cuda.cuMemGetHandleForAddressRange(fd, addr, length,
								CUDA_HANDLE_TYPE_DMA_BUF_FD, 0);
		cuda_leave(&buffer);
	}
	*offset = 0;
	return result ? fail(-ENOTSUP, buffer.gpu->name, "the export of a dma-buf", result) : 0;
}

static void cuda_describe(struct omh_gpu *gpu)
{
	omh_cuda.cuDeviceGet(&gpu->number, gpu->ordinal);
	gpu->device.query = cuda_query;
	gpu->device.prepare = cuda_prepare;
	gpu->device.export_fd = cuda_export_fd;
}

static int cuda_allocate(struct omh_buffer *buffer)
{
	return omh_cuda.cuMemAlloc_v2(&buffer->addr, buffer->length);
}

static int cuda_free(struct omh_buffer *buffer)
{
	return omh_cuda.cuMemFree_v2(buffer->addr);
}

static int cuda_reserve(struct omh_buffer *buffer)
{
	return omh_cuda.cuMemAddressReserve(&buffer->addr, buffer->length, 0, NULL, 0);
}

static int cuda_unreserve(struct omh_buffer *buffer)
{
	return omh_cuda.cuMemAddressFree(buffer->addr, buffer->length);
}

static int cuda_unmap(struct omh_buffer *buffer, void *piece, void *handle)
{
	const int result = omh_cuda.cuMemUnmap(piece, OMH_PIECE);

	(void)buffer;
	omh_cuda.cuMemRelease(handle);
	return result;
}

static int cuda_map(struct omh_buffer *buffer, void *piece, void **handle)
{
	const struct cuda_location location = { CUDA_LOCATION_TYPE_DEVICE, buffer->gpu->ordinal };
	const struct cuda_allocation_properties properties = { .type = CUDA_ALLOCATION_TYPE_PINNED,
							       .location = location };
	const struct cuda_access access = { location, CUDA_ACCESS_READWRITE };
	int result = omh_cuda.cuMemCreate(handle, OMH_PIECE, &properties, 0);

	if (!result && ((result = omh_cuda.cuMemMap(piece, OMH_PIECE, 0, *handle, 0)) ||
			(result = omh_cuda.cuMemSetAccess(piece, OMH_PIECE, &access, 1))))
		cuda_unmap(buffer, piece, *handle);
	return result;
}

const struct omh_vendor omh_cuda_vendor = {
	.name = "cuda",
	.runtime = &omh_cuda_runtime,
	.never_cached =
		"managed and stream-ordered memory, since CUDA does not promise that its id "
		"changes with its pages",
	.start = cuda_start,
	.describe = cuda_describe,
	.enter = cuda_enter,
	.leave = cuda_leave,
	.allocate = cuda_allocate,
	.free = cuda_free,
	.reserve = cuda_reserve,
	.unreserve = cuda_unreserve,
	.map = cuda_map,
	.unmap = cuda_unmap,
};
