/* How CUDA releases device memory. Each runs in a trial's child, in the primary context. */
#include <string.h>

#include "components/device/cuda/cuda_api.h"
#include "device_routes.h"

static int take_managed(struct omh_buffer *buffer)
{
	return omh_cuda.cuMemAllocManaged(&buffer->addr, buffer->length, CUDA_ATTACH_GLOBAL);
}

static int and_wait(int result)
{
	return result ? result : omh_cuda.cuCtxSynchronize();
}

static int take_async(struct omh_buffer *buffer)
{
	return and_wait(omh_cuda.cuMemAllocAsync(&buffer->addr, buffer->length, NULL));
}

static int free_async(struct omh_buffer *buffer)
{
	return and_wait(omh_cuda.cuMemFreeAsync(buffer->addr, NULL));
}

static int free_on_own_stream(struct omh_buffer *buffer)
{
	return and_wait(omh_cuda.cuMemFreeAsync_ptsz(buffer->addr, NULL));
}

static int take_from_pool(struct omh_buffer *buffer)
{
	const struct cuda_pool_properties properties = {
		.type = CUDA_ALLOCATION_TYPE_PINNED,
		.location = { CUDA_LOCATION_TYPE_DEVICE, buffer->gpu->ordinal },
	};
	void **pool = &buffer->handles[0];
	const int result = *pool ? 0 : omh_cuda.cuMemPoolCreate(pool, &properties);

	return result ? result
		      : and_wait(omh_cuda.cuMemAllocFromPoolAsync(&buffer->addr, buffer->length,
								  *pool, NULL));
}

static int trim_pool(struct omh_buffer *buffer)
{
	const int result = free_async(buffer);

	return result ? result : omh_cuda.cuMemPoolTrimTo(buffer->handles[0], 0);
}

static int destroy_pool(struct omh_buffer *buffer)
{
	void *const pool = buffer->handles[0];
	const int result = free_async(buffer);

	buffer->handles[0] = NULL;
	return result ? result : omh_cuda.cuMemPoolDestroy(pool);
}

static int share(struct omh_buffer *buffer)
{
	return omh_cuda.cuIpcGetMemHandle((void *)buffer->shared, buffer->addr);
}

static int import(struct omh_buffer *buffer)
{
	struct cuda_ipc_handle handle;

	memcpy(&handle, buffer->shared, sizeof(handle));
	return omh_cuda.cuIpcOpenMemHandle_v2(&buffer->addr, handle,
					      CUDA_IPC_LAZY_ENABLE_PEER_ACCESS);
}

static int close_import(struct omh_buffer *buffer)
{
	return omh_cuda.cuIpcCloseMemHandle(buffer->addr);
}

static int take_in_new_context(struct omh_buffer *buffer)
{
	const int result = omh_cuda.cuCtxCreate_v2(&buffer->handles[0], 0, buffer->gpu->number);

	return result ? result : omh_cuda_vendor.allocate(buffer);
}

static int destroy_context(struct omh_buffer *buffer)
{
	return omh_cuda.cuCtxDestroy_v2(buffer->handles[0]);
}

static int reset(struct omh_buffer *buffer)
{
	int result = omh_cuda.cuCtxPopCurrent_v2(&buffer->context);

	if (!result)
		result = omh_cuda.cuDevicePrimaryCtxReset_v2(buffer->gpu->number);
	return result ? result : omh_cuda_vendor.enter(buffer);
}

static int load_module(struct omh_buffer *buffer)
{
	static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
				  ".visible .global .align 8 .b8 buffer[2097152];\n";
	const int result = omh_cuda.cuModuleLoadData(&buffer->handles[0], ptx);

	return result ? result
		      : omh_cuda.cuModuleGetGlobal_v2(&buffer->addr, &buffer->length,
						      buffer->handles[0], "buffer");
}

static int unload_module(struct omh_buffer *buffer)
{
	return omh_cuda.cuModuleUnload(buffer->handles[0]);
}

const struct device_route cuda_routes[] = {
	{ .name = "cuMemFree" },
	{ .name = "cuMemFree, small block", .length = 8192 },
	{ .name = "cuMemFree, managed", .take = take_managed },
	{ .name = "cuMemUnmap", .take = omh_buffer_map, .release = omh_buffer_unmap },
	{ .name = "cuMemUnmap, middle chunk",
	  .take = omh_buffer_map,
	  .release = omh_buffer_unmap_middle },
	{ .name = "cuMemFreeAsync", .take = take_async, .release = free_async },
	{ .name = "cuMemFreeAsync_ptsz", .take = take_async, .release = free_on_own_stream },
	{ .name = "cuMemPoolTrimTo", .take = take_from_pool, .release = trim_pool },
	{ .name = "cuMemPoolDestroy", .take = take_from_pool, .release = destroy_pool },
	{ .name = "cuIpcCloseMemHandle", .take = import, .release = close_import, .share = share },
	{ .name = "cuCtxDestroy", .take = take_in_new_context, .release = destroy_context },
	{ .name = "cuDevicePrimaryCtxReset", .release = reset },
	{ .name = "cuModuleUnload", .take = load_module, .release = unload_module },
	{ 0 },
};
