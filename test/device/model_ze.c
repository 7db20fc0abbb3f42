/*
 * A model of a Level Zero driver, after Intel's compute-runtime 25.13 and 26.31: its addresses are
 * not the processor's, any context answers for all, and small blocks come from a pool. The real
 * loader takes it through the tables at the end; under the loader's own name it stands in for both.
 * With NPU it is the driver of a processor that is no GPU, after linux-npu-driver 1.32.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "components/device/ze/ze_api.h"
#include "vram.h"

#define DECLARE(name, parameters) int name parameters;
ZE_CALLS(DECLARE)
int zeInitDrivers(uint32_t *count, void **drivers, const struct ze_descriptor *what);
void *zeDriverGetDefaultContext(void *from);

#ifdef NPU
static const bool is_gpu = false;
#else
static const bool is_gpu = true;
#endif

enum {
	INIT_GPUS = 1,
	INIT_NPUS = 2,
	TYPE_NPU = 5,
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
} driver, default_context, gpus[VRAM_GPUS];
static bool is_initialised;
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
	struct vram_block *block = vram_find(addr);

	if (!block)
		return INVALID_ARGUMENT;
	/* Context::freeMem closes the descriptor, also a pool's when one of its blocks goes. */
	if (block->dmabuf)
		close(block->dmabuf);
	block->dmabuf = 0;
	if (block == pool)
		return 0;
	/* SvmAllocationCache, on Xe2 and Xe3 from 25.27: the pages and the id are used again. */
	if (vram.is_newer && block->kind == VRAM_PLAIN)
		block->is_parked = true;
	else
		vram_free(block);
	return 0;
}

int zeInit(uint32_t flags)
{
	vram.base = FIRST_ADDRESS;
	if (vram.no_gpu || (flags && !(flags & (is_gpu ? INIT_GPUS : INIT_NPUS))))
		return UNINITIALIZED;
	is_initialised = true;
	vram.inits++;
	return 0;
}

/* Before zeInit, driverHandleGet gives an empty list in the GPU's driver, and fails in the NPU's.
 */
int zeDriverGet(uint32_t *count, void **drivers)
{
	if (!is_initialised && !is_gpu)
		return UNINITIALIZED;
	if (is_initialised && *count && drivers)
		*drivers = &driver;
	*count = is_initialised;
	return 0;
}

int zeInitDrivers(uint32_t *count, void **drivers, const struct ze_descriptor *what)
{
	const int result = zeInit(what->flags);

	return result ? result : zeDriverGet(count, drivers);
}

int zeDriverGetApiVersion(void *from, int *version)
{
	*version = vram.is_newer ? 0x10011 : 0x10006;
	return 0;
}

/* DriverHandle::initialize makes it, and the loader can reach it from 25.44. */
void *zeDriverGetDefaultContext(void *from)
{
	return vram.is_newer ? &default_context : NULL;
}

int zelLoaderTranslateHandle(int kind, void *handle, void **own)
{
	*own = handle;
	return 0;
}

int zeDeviceGetProperties(void *device, struct ze_device_properties *properties)
{
	properties->type = is_gpu ? ZE_GPU : TYPE_NPU;
	memset(properties->rest, 0, sizeof(properties->rest));
	return properties->kind == ZE_DEVICE_PROPERTIES ? 0 : INVALID_ARGUMENT;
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
	/* From 26.01, Context::Context allows any process of the user to trace this one. */
	vram.ptracer_changes += vram.is_newer;
	return what->kind == ZE_CONTEXT_DESC && (*context = calloc(1, sizeof(struct object)))
		       ? 0
		       : INVALID_ARGUMENT;
}

/* The specification lets it take the context's memory along, though Intel's driver does not. */
int zeContextDestroy(void *context)
{
	vram_free_all(context);
	vram_trim();
	free(context);
	return 0;
}

int zeMemGetAllocProperties(void *context, const void *addr, struct ze_properties *properties,
			    void **device)
{
	struct vram_block *block = is_gpu ? vram_find(addr) : NULL;
	void (*const after_export)(void) = vram.after_export;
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
	if (!export)
		return 0;
	if (vram.no_dmabuf)
		return INVALID_ARGUMENT;
	/* Linux's drm_gem_prime_handle_to_dmabuf gives an object one dma-buf for life, and
	 * DrmAllocation::peekInternalHandle gives everyone the same descriptor of it. */
	if (!block->file)
		block->file = vram_export(block->addr, block->length);
	if (!block->dmabuf)
		block->dmabuf = dup(block->file);
	export->fd = block->dmabuf;
	vram.after_export = NULL;
	if (after_export)
		after_export();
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

/* For the properties and extensions that the loader asks of a driver, and can do without. */
static int say_nothing(void)
{
	return 0;
}

TABLE(Device, zeDeviceGet, zeDeviceGetSubDevices, zeDeviceGetProperties)
TABLE(Context, zeContextCreate, zeContextDestroy)
TABLE(Mem, zeMemAllocShared, zeMemAllocDevice, NULL, zeMemFree, zeMemGetAllocProperties,
      zeMemGetAddressRange, zeMemGetIpcHandle, zeMemOpenIpcHandle, zeMemCloseIpcHandle,
      zeMemFreeExt)
TABLE(VirtualMem, zeVirtualMemReserve, zeVirtualMemFree, NULL, zeVirtualMemMap, zeVirtualMemUnmap,
      NULL, zeVirtualMemGetAccessAttribute)
TABLE(PhysicalMem, zePhysicalMemCreate, zePhysicalMemDestroy)

/* These tables have grown, and the loader's has room only for the version that it asks for. */
int zeGetGlobalProcAddrTable(int version, void **table);
int zeGetGlobalProcAddrTable(int version, void **table)
{
	table[0] = zeInit;
	if (version >= 0x1000a)
		table[1] = zeInitDrivers;
	return 0;
}

int zeGetDriverProcAddrTable(int version, void **table);
int zeGetDriverProcAddrTable(int version, void **table)
{
	table[0] = zeDriverGet;
	table[1] = zeDriverGetApiVersion;
	table[2] = table[3] = table[4] = say_nothing;
	if (version >= ZE_VERSION_1_14)
		table[8] = zeDriverGetDefaultContext;
	return 0;
}

/* Its first call is zesInit, which starts the driver's sensors and nothing else. */
int zesGetGlobalProcAddrTable(int version, void **table);
int zesGetGlobalProcAddrTable(int version, void **table)
{
	table[0] = say_nothing;
	return 0;
}

/* Loader 1.21 refuses a driver that lacks any of these, though they may be empty. */
#define EMPTY(name) int name##ProcAddrTable(void) __attribute__((alias("say_nothing")));
// clang-format off
EMPTY(zeGetCommandQueue) EMPTY(zeGetCommandList) EMPTY(zeGetEvent) EMPTY(zeGetEventPool)
EMPTY(zeGetFence) EMPTY(zeGetImage) EMPTY(zeGetKernel) EMPTY(zeGetModule) EMPTY(zeGetModuleBuildLog)
EMPTY(zeGetSampler) EMPTY(zetGetDevice) EMPTY(zetGetContext) EMPTY(zetGetCommandList)
EMPTY(zetGetKernel) EMPTY(zetGetModule) EMPTY(zetGetDebug) EMPTY(zetGetMetric)
EMPTY(zetGetMetricGroup) EMPTY(zetGetMetricQuery) EMPTY(zetGetMetricQueryPool)
EMPTY(zetGetMetricStreamer) EMPTY(zetGetTracerExp) EMPTY(zesGetDevice) EMPTY(zesGetDriver)
EMPTY(zesGetDiagnostics) EMPTY(zesGetEngine) EMPTY(zesGetFabricPort) EMPTY(zesGetFan)
EMPTY(zesGetFirmware) EMPTY(zesGetFrequency) EMPTY(zesGetLed) EMPTY(zesGetMemory)
EMPTY(zesGetPerformanceFactor) EMPTY(zesGetPower) EMPTY(zesGetPsu) EMPTY(zesGetRas)
EMPTY(zesGetScheduler) EMPTY(zesGetStandby) EMPTY(zesGetTemperature)
	// clang-format on
