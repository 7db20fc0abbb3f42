/* What we use of CUDA's driver API, declared here so that the build needs no CUDA toolkit. */
#ifndef OMH_CUDA_API_H
#define OMH_CUDA_API_H

#include "../common/runtimes.h"

enum cuda_result {
	CUDA_INVALID_VALUE = 1,
	CUDA_NOT_INITIALIZED = 3,
	CUDA_NO_DEVICE = 100,
};

enum cuda_pointer_attribute {
	CUDA_CONTEXT = 1,
	CUDA_MEMORY_TYPE = 2,
	CUDA_SYNC_MEMOPS = 6,
	CUDA_BUFFER_ID = 7,
	CUDA_IS_MANAGED = 8,
	CUDA_DEVICE_ORDINAL = 9,
	CUDA_RANGE_START_ADDR = 11,
	CUDA_RANGE_SIZE = 12,
	CUDA_MEMPOOL_HANDLE = 17,
	CUDA_MAPPING_SIZE = 18,
	CUDA_MAPPING_BASE_ADDR = 19,
	CUDA_MEMORY_BLOCK_ID = 20,
};

enum {
	CUDA_MEMORYTYPE_DEVICE = 2,
	CUDA_CTX_SYNC_MEMOPS = 0x80,
	CUDA_HANDLE_TYPE_DMA_BUF_FD = 1,
	CUDA_ALLOCATION_TYPE_PINNED = 1,
	CUDA_LOCATION_TYPE_DEVICE = 1,
	CUDA_ACCESS_READWRITE = 3,
	CUDA_ATTACH_GLOBAL = 1,
	CUDA_IPC_LAZY_ENABLE_PEER_ACCESS = 1,
};

struct cuda_location {
	int type, id;
};
struct cuda_allocation_properties {
	int type, handle_types;
	struct cuda_location location;
	void *win32;
	unsigned char compression, rdma_capable, reserved[6];
};
struct cuda_pool_properties {
	int type, handle_types;
	struct cuda_location location;
	void *win32;
	unsigned char reserved[64];
};
struct cuda_access {
	struct cuda_location location;
	int flags;
};
struct cuda_ipc_handle {
	char bytes[64];
};

/* Device addresses and handles are all 64 bits wide, so they are pointers here. */
#define CUDA_CALLS(X)                                                                              \
	X(cuPointerGetAttributes, (unsigned, const int *, void **, const void *))                  \
	X(cuDriverGetVersion, (int *))                                                             \
	X(cuGetErrorString, (int, const char **))                                                  \
	X(cuInit, (unsigned))                                                                      \
	X(cuDeviceGetCount, (int *))                                                               \
	X(cuDeviceGet, (int *, int))                                                               \
	X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                                    \
	X(cuDevicePrimaryCtxRetain, (void **, int))                                                \
	X(cuDevicePrimaryCtxRelease_v2, (int))                                                     \
	X(cuDevicePrimaryCtxReset_v2, (int))                                                       \
	X(cuCtxCreate_v2, (void **, unsigned, int))                                                \
	X(cuCtxDestroy_v2, (void *))                                                               \
	X(cuCtxPushCurrent_v2, (void *))                                                           \
	X(cuCtxPopCurrent_v2, (void **))                                                           \
	X(cuCtxGetDevice, (int *))                                                                 \
	X(cuCtxGetFlags, (unsigned *))                                                             \
	X(cuCtxSetFlags, (unsigned))                                                               \
	X(cuCtxSynchronize, (void))                                                                \
	X(cuPointerSetAttribute, (const void *, int, void *))                                      \
	X(cuMemGetHandleForAddressRange, (void *, void *, size_t, int, uint64_t))                  \
	X(cuMemAlloc_v2, (void **, size_t))                                                        \
	X(cuMemAllocManaged, (void **, size_t, unsigned))                                          \
	X(cuMemFree_v2, (void *))                                                                  \
	X(cuMemAddressReserve, (void **, size_t, size_t, void *, uint64_t))                        \
	X(cuMemAddressFree, (void *, size_t))                                                      \
	X(cuMemCreate, (void **, size_t, const struct cuda_allocation_properties *, uint64_t))     \
	X(cuMemRelease, (void *))                                                                  \
	X(cuMemMap, (void *, size_t, size_t, void *, uint64_t))                                    \
	X(cuMemUnmap, (void *, size_t))                                                            \
	X(cuMemSetAccess, (void *, size_t, const struct cuda_access *, size_t))                    \
	X(cuMemAllocAsync, (void **, size_t, void *))                                              \
	X(cuMemAllocFromPoolAsync, (void **, size_t, void *, void *))                              \
	X(cuMemFreeAsync, (void *, void *))                                                        \
	X(cuMemFreeAsync_ptsz, (void *, void *))                                                   \
	X(cuMemPoolCreate, (void **, const struct cuda_pool_properties *))                         \
	X(cuMemPoolTrimTo, (void *, size_t))                                                       \
	X(cuMemPoolDestroy, (void *))                                                              \
	X(cuIpcGetMemHandle, (struct cuda_ipc_handle *, void *))                                   \
	X(cuIpcOpenMemHandle_v2, (void **, struct cuda_ipc_handle, unsigned))                      \
	X(cuIpcCloseMemHandle, (void *))                                                           \
	X(cuModuleLoadData, (void **, const void *))                                               \
	X(cuModuleGetGlobal_v2, (void **, size_t *, void *, const char *))                         \
	X(cuModuleUnload, (void *))

extern struct cuda_calls {
	CUDA_CALLS(OMH_CALL_POINTER)
} omh_cuda;

#endif
