/* How Level Zero releases device memory. Each runs in a trial's child. */
#include <errno.h>
#include <string.h>

#include "components/device/ze/ze_api.h"
#include "device_routes.h"

static const struct ze_gpu *gpu_of(const struct omh_buffer *buffer)
{
	return buffer->gpu->handle;
}

static int free_ext(struct omh_buffer *buffer)
{
	const struct ze_descriptor how = { .kind = ZE_MEMORY_FREE_EXT_DESC,
					   .flags = ZE_BLOCKING_FREE };

	return omh_ze.zeMemFreeExt ? omh_ze.zeMemFreeExt(buffer->context, &how, buffer->addr)
				   : -ENOSYS;
}

static int take_shared(struct omh_buffer *buffer)
{
	return omh_ze.zeMemAllocShared(buffer->context,
				       &(struct ze_descriptor){ .kind = ZE_DEVICE_MEM_ALLOC_DESC },
				       &(struct ze_descriptor){ .kind = ZE_HOST_MEM_ALLOC_DESC },
				       buffer->length, 0, gpu_of(buffer)->device, &buffer->addr);
}

static int share(struct omh_buffer *buffer)
{
	return omh_ze.zeMemGetIpcHandle(buffer->context, buffer->addr, (void *)buffer->shared);
}

static int import(struct omh_buffer *buffer)
{
	struct ze_ipc_handle handle;

	memcpy(&handle, buffer->shared, sizeof(handle));
	return omh_ze.zeMemOpenIpcHandle(buffer->context, gpu_of(buffer)->device, handle, 0,
					 &buffer->addr);
}

static int close_import(struct omh_buffer *buffer)
{
	return omh_ze.zeMemCloseIpcHandle(buffer->context, buffer->addr);
}

static int take_in_new_context(struct omh_buffer *buffer)
{
	const int result = omh_ze.zeContextCreate(
		gpu_of(buffer)->driver, &(struct ze_descriptor){ .kind = ZE_CONTEXT_DESC },
		&buffer->context);

	return result ? result : omh_ze_vendor.allocate(buffer);
}

static int destroy_context(struct omh_buffer *buffer)
{
	return omh_ze.zeContextDestroy(buffer->context);
}

const struct device_route ze_routes[] = {
	{ .name = "zeMemFree" },
	{ .name = "zeMemFree, shared", .take = take_shared },
	{ .name = "zeMemFreeExt", .release = free_ext },
	{ .name = "zeVirtualMemUnmap", .take = omh_buffer_map, .release = omh_buffer_unmap },
	{ .name = "zeVirtualMemUnmap, middle chunk",
	  .take = omh_buffer_map,
	  .release = omh_buffer_unmap_middle },
	{ .name = "zeMemCloseIpcHandle", .take = import, .release = close_import, .share = share },
	{ .name = "zeContextDestroy", .take = take_in_new_context, .release = destroy_context },
	{ 0 },
};
