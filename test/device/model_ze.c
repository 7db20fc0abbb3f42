/*
 * A model of a Level Zero driver, as Intel's behaves: its addresses are not the processor's, any
 * context answers for all, and small blocks come from a pool. The real loader takes it through the
 * tables at the end; under the loader's own name it stands in for both.
 */
#include <stdlib.h>
#include <string.h>

#include "components/device/ze/ze_api.h"
#include "vram.h"

#define DECLARE(name, parameters) int name parameters;
ZE_CALLS(DECLARE)

enum {
	OUT_OF_MEMORY = 0x70000003,
	UNINITIALIZED = 0x78000001,
	INVALID_ARGUMENT = 0x78000004,
};
#define FIRST_ADDRESS 0xff00000000200000
#define POOL_SIZE ((size_t)2 << 20)
#define SMALL ((size_t)64 << 10)

/* The loader may look at the start of an object, so each is more than a word. */
static struct object {
	void *unused[8];
} driver, gpus[VRAM_GPUS];
static struct vram_block *pool;
static size_t pool_used;

static int gpu_of(const void *device)
{
	return (int)((const struct object *)device - gpus);
}

static int allocate(enum vram_kind kind, void *context, size_t length, void *device, void **addr)
{
	return vram_give(vram_allocate(kind, length, gpu_of(device), context), addr, OUT_OF_MEMORY);
}

static int release(const void *addr)
{
	return vram_find(addr) == pool || vram_free(vram_find(addr)) ? 0 : INVALID_ARGUMENT;
}

int zeInit(uint32_t flags)
{
	vram.base = FIRST_ADDRESS;
	return vram.no_gpu ? UNINITIALIZED : (vram.inits++, 0);
}

int zeDriverGet(uint32_t *count, void **drivers)
{
	if (!vram.inits)
		return UNINITIALIZED;
	if (*count && drivers)
		*drivers = &driver;
	*count = 1;
	return 0;
}

int zeDeviceGet(void *from, uint32_t *count, void **devices)
{
	for (uint32_t i = 0; devices && i < *count && i < VRAM_GPUS; i++)
		devices[i] = &gpus[i];
	*count = VRAM_GPUS;
	return 0;
}

int zeDeviceGetSubDevices(void *device, uint32_t *count, void **tiles)
{
	*count = 0;
	return 0;
}

int zeContextCreate(void *from, const struct ze_descriptor *what, void **context)
{
	return what->kind == ZE_CONTEXT_DESC && (*context = calloc(1, sizeof(struct object)))
		       ? 0
		       : INVALID_ARGUMENT;
}

int zeContextDestroy(void *context)
{
	vram_free_all(context);
	free(context);
	return 0;
}

int zeMemGetAllocProperties(void *context, const void *addr, struct ze_properties *properties,
			    void **device)
{
	const struct vram_block *block = vram_find(addr);
	struct ze_descriptor *export = properties->next;

	vram.queries++;
	properties->type = !block			 ? 0
			   : block->kind == VRAM_MANAGED ? ZE_TYPE_SHARED
							 : ZE_TYPE_DEVICE;
	if (!block)
		return 0;
	properties->id = block->id;
	if (device)
		*device = &gpus[block->gpu];
	if (export && (export->fd = vram_export(block->addr, block->length)) < 0)
		return INVALID_ARGUMENT;
	return 0;
}

int zeMemGetAddressRange(void *context, const void *addr, void **base, size_t *length)
{
	const struct vram_block *block = vram_find(addr);

	if (!block)
		return INVALID_ARGUMENT;
	*base = block == pool ? (void *)((uintptr_t)addr & -SMALL) : block->addr;
	*length = block == pool ? SMALL : block->length;
	return 0;
}

int zeMemAllocDevice(void *context, const struct ze_descriptor *what, size_t length,
		     size_t alignment, void *device, void **addr)
{
	if (length != SMALL)
		return allocate(VRAM_PLAIN, context, length, device, addr);
	if (!pool && !(pool = vram_allocate(VRAM_PLAIN, POOL_SIZE, gpu_of(device), &driver)))
		return OUT_OF_MEMORY;
	*addr = pool->addr + pool_used++ * SMALL;
	return 0;
}

int zeMemAllocShared(void *context, const struct ze_descriptor *on_device,
		     const struct ze_descriptor *on_host, size_t length, size_t alignment,
		     void *device, void **addr)
{
	return allocate(VRAM_MANAGED, context, length, device, addr);
}

int zeMemFree(void *context, void *addr)
{
	return release(addr);
}

int zeMemFreeExt(void *context, const struct ze_descriptor *how, void *addr)
{
	return release(addr);
}

int zeMemGetIpcHandle(void *context, const void *addr, struct ze_ipc_handle *handle)
{
	memcpy(handle, &vram_find(addr)->length, sizeof(size_t));
	return 0;
}

int zeMemOpenIpcHandle(void *context, void *device, struct ze_ipc_handle handle, uint32_t flags,
		       void **addr)
{
	size_t length;

	memcpy(&length, &handle, sizeof(length));
	return allocate(VRAM_IMPORTED, context, length, device, addr);
}

int zeMemCloseIpcHandle(void *context, const void *addr)
{
	return release(addr);
}

int zeVirtualMemReserve(void *context, const void *hint, size_t length, void **addr)
{
	return allocate(VRAM_RESERVED, context, length, gpus, addr);
}

int zeVirtualMemFree(void *context, const void *addr, size_t length)
{
	return vram_free(vram_reservation(addr)) ? 0 : INVALID_ARGUMENT;
}

int zeVirtualMemMap(void *context, const void *addr, size_t length, void *physical, size_t offset,
		    int access)
{
	return vram_map((void *)addr, length, *(int *)physical) ? 0 : INVALID_ARGUMENT;
}

int zeVirtualMemUnmap(void *context, const void *addr, size_t length)
{
	return release(addr);
}

int zeVirtualMemGetAccessAttribute(void *context, const void *addr, size_t length, int *access,
				   size_t *same)
{
	*access = ZE_READWRITE;
	*same = length;
	return vram_reservation(addr) ? 0 : INVALID_ARGUMENT;
}

int zePhysicalMemCreate(void *context, void *device, struct ze_descriptor *what, void **physical)
{
	if (!(*physical = calloc(1, sizeof(struct object))))
		return OUT_OF_MEMORY;
	*(int *)*physical = gpu_of(device);
	return 0;
}

int zePhysicalMemDestroy(void *context, void *physical)
{
	free(physical);
	return 0;
}

/* Each lists its calls in the order of Level Zero's table, as far as the last that the model has.
 */
#define TABLE(name, ...)                                                                           \
	int zeGet##name##ProcAddrTable(int version, void *table);                                  \
	int zeGet##name##ProcAddrTable(int version, void *table)                                   \
	{                                                                                          \
		void *const calls[] = { __VA_ARGS__ };                                             \
                                                                                                   \
		memcpy(table, (const void *)calls, sizeof(calls));                                 \
		return 0;                                                                          \
	}

/* The loader asks a driver for these, and does without them. */
static int unsupported(void)
{
	return INVALID_ARGUMENT;
}

TABLE(Global, zeInit)
TABLE(Driver, zeDriverGet, unsupported, unsupported, unsupported, unsupported)
TABLE(Device, zeDeviceGet, zeDeviceGetSubDevices, unsupported)
TABLE(Context, zeContextCreate, zeContextDestroy)
TABLE(Mem, zeMemAllocShared, zeMemAllocDevice, NULL, zeMemFree, zeMemGetAllocProperties,
      zeMemGetAddressRange, zeMemGetIpcHandle, zeMemOpenIpcHandle, zeMemCloseIpcHandle,
      zeMemFreeExt)
TABLE(VirtualMem, zeVirtualMemReserve, zeVirtualMemFree, NULL, zeVirtualMemMap, zeVirtualMemUnmap,
      NULL, zeVirtualMemGetAccessAttribute)
TABLE(PhysicalMem, zePhysicalMemCreate, zePhysicalMemDestroy)
