/* What we use of Level Zero, declared here so that the build needs no oneAPI package. */
#ifndef OMH_ZE_API_H
#define OMH_ZE_API_H

#include "../common/runtimes.h"

enum {
	ZE_VERSION_1_14 = 0x1000e,
	ZE_DRIVER_HANDLE = 0,
	ZE_GPU = 1,
	ZE_DEVICE_PROPERTIES = 0x3,
	ZE_CONTEXT_DESC = 0xd,
	ZE_DEVICE_MEM_ALLOC_DESC = 0x15,
	ZE_HOST_MEM_ALLOC_DESC = 0x16,
	ZE_MEMORY_ALLOCATION_PROPERTIES = 0x17,
	ZE_EXTERNAL_MEMORY_EXPORT_FD = 0x1a,
	ZE_PHYSICAL_MEM_DESC = 0x20,
	ZE_MEMORY_FREE_EXT_DESC = 0x1000a,
	ZE_TYPE_DEVICE = 2,
	ZE_TYPE_SHARED = 3,
	ZE_DMA_BUF = 2,
	ZE_BLOCKING_FREE = 1,
	ZE_READWRITE = 1,
};

/* The descriptors that we fill all begin so, and use at most one of the last two fields. */
struct ze_descriptor {
	int kind;
	void *next;
	uint32_t flags;
	int fd;	     /* of an export; the ordinal of an allocation */
	size_t size; /* of physical memory */
};
struct ze_properties {
	int kind;
	void *next;
	int type;
	uint64_t id, page_size;
};
struct ze_device_properties {
	int kind;
	void *next;
	int type;
	char rest[348];
};
struct ze_ipc_handle {
	char bytes[64];
};

#define ZE_CALLS(X)                                                                                \
	X(zeInit, (uint32_t))                                                                      \
	X(zeDriverGet, (uint32_t *, void **))                                                      \
	X(zeDriverGetApiVersion, (void *, int *))                                                  \
	X(zeDeviceGetProperties, (void *, struct ze_device_properties *))                          \
	X(zeDeviceGet, (void *, uint32_t *, void **))                                              \
	X(zeDeviceGetSubDevices, (void *, uint32_t *, void **))                                    \
	X(zeContextCreate, (void *, const struct ze_descriptor *, void **))                        \
	X(zeContextDestroy, (void *))                                                              \
	X(zeMemGetAllocProperties, (void *, const void *, struct ze_properties *, void **))        \
	X(zeMemGetAddressRange, (void *, const void *, void **, size_t *))                         \
	X(zeMemAllocDevice,                                                                        \
	  (void *, const struct ze_descriptor *, size_t, size_t, void *, void **))                 \
	X(zeMemAllocShared, (void *, const struct ze_descriptor *, const struct ze_descriptor *,   \
			     size_t, size_t, void *, void **))                                     \
	X(zeMemFree, (void *, void *))                                                             \
	X(zeMemGetIpcHandle, (void *, const void *, struct ze_ipc_handle *))                       \
	X(zeMemOpenIpcHandle, (void *, void *, struct ze_ipc_handle, uint32_t, void **))           \
	X(zeMemCloseIpcHandle, (void *, const void *))                                             \
	X(zeVirtualMemReserve, (void *, const void *, size_t, void **))                            \
	X(zeVirtualMemFree, (void *, const void *, size_t))                                        \
	X(zeVirtualMemMap, (void *, const void *, size_t, void *, size_t, int))                    \
	X(zeVirtualMemUnmap, (void *, const void *, size_t))                                       \
	X(zeVirtualMemGetAccessAttribute, (void *, const void *, size_t, int *, size_t *))         \
	X(zePhysicalMemCreate, (void *, void *, struct ze_descriptor *, void **))                  \
	X(zePhysicalMemDestroy, (void *, void *))                                                  \
	X(zeMemFreeExt, (void *, const struct ze_descriptor *, void *))                            \
	X(zelLoaderTranslateHandle, (int, void *, void **))

extern struct ze_calls {
	ZE_CALLS(OMH_CALL_POINTER)
	void *(*zeDriverGetDefaultContext)(void *driver);
	void *zelGetLoaderVersion; /* never called */
} omh_ze;

#define ZE_TILES_MAX 8

/* The GPUs of every driver, by ordinal. Those of one driver share a context. */
struct ze_gpus {
	int count;
	struct ze_gpu {
		void *driver, *context, *device, *tiles[ZE_TILES_MAX];
		uint32_t driver_index, device_index; /* in the loader's lists */
		bool owns_context;
		bool context_allows_tracing; /* as soon as one is made */
	} list[OMH_GPUS_MAX];
};
/* NULL until the program has initialised a GPU's driver, or where asking would change the process
 * and the caller is not opening a GPU. The list lasts. */
const struct ze_gpus *omh_ze_list(bool is_opening);
/* Whether addr is device or shared memory of this GPU or of a tile of it. */
bool omh_ze_owns(const struct ze_gpu *gpu, const void *addr, struct ze_properties *properties);

#endif
