// Compiles only if our declarations agree with CUDA's.

// This shows each call under every name that the driver exports, and not only the newest.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "compare.h"

#include "components/device/cuda/cuda_api.h"

CONSTANT(CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
CONSTANT(CUDA_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
CONSTANT(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
CONSTANT(CUDA_CONTEXT, CU_POINTER_ATTRIBUTE_CONTEXT);
CONSTANT(CUDA_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
CONSTANT(CUDA_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
CONSTANT(CUDA_BUFFER_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID);
CONSTANT(CUDA_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED);
CONSTANT(CUDA_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
CONSTANT(CUDA_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
CONSTANT(CUDA_RANGE_SIZE, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
CONSTANT(CUDA_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);
CONSTANT(CUDA_MAPPING_SIZE, CU_POINTER_ATTRIBUTE_MAPPING_SIZE);
CONSTANT(CUDA_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR);
CONSTANT(CUDA_MEMORY_BLOCK_ID, CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID);
CONSTANT(CUDA_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE);
CONSTANT(CUDA_CTX_SYNC_MEMOPS, CU_CTX_SYNC_MEMOPS);
CONSTANT(CUDA_HANDLE_TYPE_DMA_BUF_FD, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
CONSTANT(CUDA_ALLOCATION_TYPE_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED);
CONSTANT(CUDA_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
CONSTANT(CUDA_ACCESS_READWRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
CONSTANT(CUDA_ATTACH_GLOBAL, CU_MEM_ATTACH_GLOBAL);
CONSTANT(CUDA_IPC_LAZY_ENABLE_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);

SIZE(cuda_location, CUmemLocation);
FIELD(cuda_location, type, CUmemLocation, type);
FIELD(cuda_location, id, CUmemLocation, id);

SIZE(cuda_allocation_properties, CUmemAllocationProp);
FIELD(cuda_allocation_properties, type, CUmemAllocationProp, type);
FIELD(cuda_allocation_properties, handle_types, CUmemAllocationProp, requestedHandleTypes);
FIELD(cuda_allocation_properties, location, CUmemAllocationProp, location);
FIELD(cuda_allocation_properties, win32, CUmemAllocationProp, win32HandleMetaData);
FIELD(cuda_allocation_properties, compression, CUmemAllocationProp, allocFlags.compressionType);
FIELD(cuda_allocation_properties, rdma_capable, CUmemAllocationProp,
      allocFlags.gpuDirectRDMACapable);

SIZE(cuda_pool_properties, CUmemPoolProps);
FIELD(cuda_pool_properties, type, CUmemPoolProps, allocType);
FIELD(cuda_pool_properties, handle_types, CUmemPoolProps, handleTypes);
FIELD(cuda_pool_properties, location, CUmemPoolProps, location);
FIELD(cuda_pool_properties, win32, CUmemPoolProps, win32SecurityAttributes);

SIZE(cuda_access, CUmemAccessDesc);
FIELD(cuda_access, location, CUmemAccessDesc, location);
FIELD(cuda_access, flags, CUmemAccessDesc, flags);

SIZE(cuda_ipc_handle, CUipcMemHandle);

CUDA_CALLS(CALL)
