/* A model of libcuda.so.1, from the text of CUDA 13.2's cuda.h: the calls that the add-on binds. */
#include <unistd.h>

#include "components/device/cuda/cuda_api.h"
#include "vram.h"

/* UCX patches only a plain prologue, and would see too much if equal functions were folded. */
#ifdef __clang__
#define DECLARE(name, parameters) __attribute__((optnone)) int name parameters;
#else
#define DECLARE(name, parameters) __attribute__((noipa, optimize("O0"))) int name parameters;
#endif
CUDA_CALLS(DECLARE)

enum {
	OUT_OF_MEMORY = 2,
	INVALID_CONTEXT = 201,
	NOT_SUPPORTED = 801,
};
#define MODULE_BYTES ((size_t)2 << 20)

static struct context {
	int gpu, references;
} primary[VRAM_GPUS] = { { 0, 0 }, { 1, 0 } }, created, *stack[8];
static size_t depth;
static char pool, module;
static int handles[VRAM_GPUS];

static int release(void *addr)
{
	return vram_free(vram_find(addr)) ? 0 : CUDA_INVALID_VALUE;
}

static int allocate(enum vram_kind kind, void **addr, size_t length, const void *owner)
{
	if (!depth)
		return INVALID_CONTEXT;
	return vram_give(vram_allocate(kind, length, stack[depth - 1]->gpu,
				       owner ? owner : stack[depth - 1]),
			 addr, OUT_OF_MEMORY);
}

static int put(const struct vram_block *block, int attribute, void *value)
{
	const struct vram_block *range =
		block->kind == VRAM_MAPPED ? vram_reservation(block->addr) : block;
	const bool has_context = block->kind != VRAM_MAPPED && block->kind != VRAM_POOLED;

	switch (vram.last_attribute && attribute > vram.last_attribute ? 0 : attribute) {
	case CUDA_MEMORY_TYPE:
		return *(int *)value = block->kind ? CUDA_MEMORYTYPE_DEVICE : 0, 0;
	case CUDA_IS_MANAGED:
		return *(int *)value = block->kind == VRAM_MANAGED, 0;
	case CUDA_SYNC_MEMOPS:
		return *(unsigned *)value = block->sync_memops, 0;
	case CUDA_DEVICE_ORDINAL:
		return *(int *)value = block->gpu, 0;
	case CUDA_CONTEXT:
		return *(const void **)value = has_context ? block->owner : NULL, 0;
	case CUDA_MEMPOOL_HANDLE:
		return *(void **)value = block->kind == VRAM_POOLED ? &pool : NULL, 0;
	case CUDA_BUFFER_ID:
	case CUDA_MEMORY_BLOCK_ID:
		return *(uint64_t *)value = block->id, 0;
	case CUDA_RANGE_START_ADDR:
		return *(void **)value = range->addr, 0;
	case CUDA_RANGE_SIZE:
		return *(size_t *)value = range->length, 0;
	case CUDA_MAPPING_BASE_ADDR:
		return *(void **)value = block->addr, 0;
	case CUDA_MAPPING_SIZE:
		return *(size_t *)value = block->length, 0;
	default:
		return CUDA_INVALID_VALUE;
	}
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, const void *addr)
{
	static const struct vram_block nothing = { .gpu = -2 };
	const struct vram_block *block = vram_find(addr);
	int result = vram.inits ? 0 : CUDA_NOT_INITIALIZED;

	vram.queries++;
	for (unsigned i = 0; i < count && !result; i++)
		result = put(block ? block : &nothing, attributes[i], values[i]);
	return result;
}

int cuPointerSetAttribute(const void *value, int attribute, void *addr)
{
	struct vram_block *block = vram_find(addr);

	if (!block || attribute != CUDA_SYNC_MEMOPS)
		return CUDA_INVALID_VALUE;
	if (block->kind == VRAM_MAPPED)
		return NOT_SUPPORTED;
	block->sync_memops = *(const unsigned *)value;
	return 0;
}

int cuMemGetAddressRange_v2(void **base, size_t *length, void *addr);
int cuMemGetAddressRange_v2(void **base, size_t *length, void *addr)
{
	const struct vram_block *block = vram_find(addr);

	if (block)
		*length = block->length;
	return vram_give(block, base, CUDA_INVALID_VALUE);
}

int cuMemGetHandleForAddressRange(void *fd, void *addr, size_t length, int type, uint64_t flags)
{
	if (!depth)
		return INVALID_CONTEXT;
	if (((uintptr_t)addr | length) % (size_t)getpagesize() || type != 1 || flags)
		return CUDA_INVALID_VALUE;
	return (*(int *)fd = vram_export(addr, length)) < 0 ? NOT_SUPPORTED : 0;
}

// clang-format off
int cuDriverGetVersion(int *version) { return *version = vram.version, 0; }
int cuGetErrorString(int result, const char **text) { return *text = "the model says no", 0; }
int cuInit(unsigned flags) { return vram.no_gpu ? CUDA_NO_DEVICE : (vram.inits++, 0); }
int cuDeviceGetCount(int *count) { return *count = VRAM_GPUS, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }

int cuDevicePrimaryCtxGetState(int gpu, unsigned *flags, int *is_active) { return *flags = vram.context_flags, *is_active = primary[gpu].references > 0, 0; }
int cuDevicePrimaryCtxRetain(void **context, int gpu) { return primary[gpu].references++, *context = &primary[gpu], 0; }
int cuDevicePrimaryCtxReset_v2(int gpu) { return vram_free_all(&primary[gpu]), 0; }
int cuDevicePrimaryCtxRelease_v2(int gpu) { return --primary[gpu].references ? 0 : cuDevicePrimaryCtxReset_v2(gpu); }
int cuCtxPushCurrent_v2(void *context) { return stack[depth++] = context, 0; }
int cuCtxPopCurrent_v2(void **context) { return depth ? (*context = stack[--depth], 0) : INVALID_CONTEXT; }
int cuCtxCreate_v2(void **context, unsigned flags, int gpu) { return created.gpu = gpu, cuCtxPushCurrent_v2(*context = &created); }
int cuCtxDestroy_v2(void *context) { return vram_free_all(context), cuCtxPopCurrent_v2(&context); }
int cuCtxGetDevice(int *gpu) { return depth ? (*gpu = stack[depth - 1]->gpu, 0) : INVALID_CONTEXT; }
int cuCtxGetFlags(unsigned *flags) { return depth ? (*flags = vram.context_flags, 0) : INVALID_CONTEXT; }
/* cuda.h: it sets the flags "overwriting previously set ones". */
int cuCtxSetFlags(unsigned flags) { return depth ? (vram.context_flags = flags, 0) : INVALID_CONTEXT; }
int cuCtxSynchronize(void) { return 0; }

int cuMemAlloc_v2(void **addr, size_t length) { return allocate(VRAM_PLAIN, addr, length, NULL); }
int cuMemAllocManaged(void **addr, size_t length, unsigned flags) { return allocate(VRAM_MANAGED, addr, length, NULL); }
int cuMemFree_v2(void *addr) { return release(addr); }

int cuMemAddressReserve(void **addr, size_t length, size_t alignment, void *hint, uint64_t flags) { return allocate(VRAM_RESERVED, addr, length, handles); }
int cuMemAddressFree(void *addr, size_t length) { return vram_free(vram_reservation(addr)) ? 0 : CUDA_INVALID_VALUE; }
int cuMemCreate(void **handle, size_t length, const struct cuda_allocation_properties *what, uint64_t flags) { return *handle = &handles[what->location.id], 0; }
int cuMemRelease(void *handle) { return 0; }
int cuMemMap(void *addr, size_t length, size_t offset, void *handle, uint64_t flags) { return vram_map(addr, length, (int)((int *)handle - handles)) ? 0 : CUDA_INVALID_VALUE; }
int cuMemUnmap(void *addr, size_t length) { return release(addr); }
int cuMemSetAccess(void *addr, size_t length, const struct cuda_access *access, size_t count) { return 0; }

int cuMemAllocAsync(void **addr, size_t length, void *stream) { return allocate(VRAM_POOLED, addr, length, &pool); }
int cuMemAllocFromPoolAsync(void **addr, size_t length, void *from, void *stream) { return allocate(VRAM_POOLED, addr, length, from); }
int cuMemFreeAsync(void *addr, void *stream) { return release(addr); }
int cuMemFreeAsync_ptsz(void *addr, void *stream) { return release(addr); }
int cuMemPoolCreate(void **result, const struct cuda_pool_properties *what) { return *result = &pool, 0; }
int cuMemPoolTrimTo(void *which, size_t length) { return 0; }
int cuMemPoolDestroy(void *which) { return vram_free_all(which), 0; }

int cuIpcGetMemHandle(struct cuda_ipc_handle *handle, void *addr) { return handle->bytes[0] = (char)(vram_find(addr)->length >> 20), 0; }
int cuIpcOpenMemHandle_v2(void **addr, struct cuda_ipc_handle handle, unsigned flags) { return allocate(VRAM_IMPORTED, addr, (size_t)handle.bytes[0] << 20, NULL); }
int cuIpcCloseMemHandle(void *addr) { return release(addr); }

int cuModuleLoadData(void **result, const void *image) { return *result = &module, 0; }
int cuModuleGetGlobal_v2(void **addr, size_t *length, void *from, const char *name) { return allocate(VRAM_PLAIN, addr, *length = MODULE_BYTES, from); }
int cuModuleUnload(void *which) { return vram_free_all(which), 0; }
// clang-format on
