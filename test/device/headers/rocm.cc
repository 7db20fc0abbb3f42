// Compiles only if our declarations agree with ROCr's.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "compare.h"

#include "components/device/rocm/rocm_api.h"

CONSTANT(ROCM_INVALID_AGENT, HSA_STATUS_ERROR_INVALID_AGENT);
CONSTANT(ROCM_NOT_INITIALIZED, HSA_STATUS_ERROR_NOT_INITIALIZED);
CONSTANT(ROCM_AGENT_INFO_DEVICE, HSA_AGENT_INFO_DEVICE);
CONSTANT(ROCM_DEVICE_TYPE_GPU, HSA_DEVICE_TYPE_GPU);
CONSTANT(ROCM_POINTER_TYPE_HSA, HSA_EXT_POINTER_TYPE_HSA);
CONSTANT(ROCM_POINTER_TYPE_GRAPHICS, HSA_EXT_POINTER_TYPE_GRAPHICS);
CONSTANT(ROCM_POINTER_TYPE_IPC, HSA_EXT_POINTER_TYPE_IPC);
CONSTANT(ROCM_POOL_INFO_SEGMENT, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
CONSTANT(ROCM_POOL_INFO_RUNTIME_ALLOC_ALLOWED, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED);
CONSTANT(ROCM_SEGMENT_GLOBAL, HSA_AMD_SEGMENT_GLOBAL);
CONSTANT(ROCM_MEMORY_TYPE_PINNED, MEMORY_TYPE_PINNED);
CONSTANT(ROCM_ACCESS_PERMISSION_RW, HSA_ACCESS_PERMISSION_RW);

FIELD(rocm_pointer_info, size, hsa_amd_pointer_info_t, size);
FIELD(rocm_pointer_info, type, hsa_amd_pointer_info_t, type);
FIELD(rocm_pointer_info, base, hsa_amd_pointer_info_t, agentBaseAddress);
FIELD(rocm_pointer_info, host_base, hsa_amd_pointer_info_t, hostBaseAddress);
FIELD(rocm_pointer_info, length, hsa_amd_pointer_info_t, sizeInBytes);
FIELD(rocm_pointer_info, user_data, hsa_amd_pointer_info_t, userData);
FIELD(rocm_pointer_info, agent, hsa_amd_pointer_info_t, agentOwner);

SIZE(rocm_access, hsa_amd_memory_access_desc_t);
FIELD(rocm_access, permissions, hsa_amd_memory_access_desc_t, permissions);
FIELD(rocm_access, agent, hsa_amd_memory_access_desc_t, agent_handle);

SIZE(rocm_ipc_handle, hsa_amd_ipc_memory_t);

// The runtime fills in no more than its first field says.
template <> constexpr bool is_size_tagged<rocm_pointer_info> = true;

ROCM_CALLS(CALL)
