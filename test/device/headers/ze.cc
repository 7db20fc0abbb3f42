// Compiles only if our declarations agree with Level Zero's.
#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_api.h>

#include "compare.h"

#include "components/device/ze/ze_api.h"

CONSTANT(ZE_VERSION_1_14, ZE_MAKE_VERSION(1, 14));
CONSTANT(ZE_DRIVER_HANDLE, ZEL_HANDLE_DRIVER);
CONSTANT(ZE_GPU, ZE_DEVICE_TYPE_GPU);
CONSTANT(ZE_DEVICE_PROPERTIES, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
CONSTANT(ZE_CONTEXT_DESC, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
CONSTANT(ZE_DEVICE_MEM_ALLOC_DESC, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
CONSTANT(ZE_HOST_MEM_ALLOC_DESC, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
CONSTANT(ZE_MEMORY_ALLOCATION_PROPERTIES, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
CONSTANT(ZE_EXTERNAL_MEMORY_EXPORT_FD, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD);
CONSTANT(ZE_PHYSICAL_MEM_DESC, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC);
CONSTANT(ZE_MEMORY_FREE_EXT_DESC, ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC);
CONSTANT(ZE_TYPE_DEVICE, ZE_MEMORY_TYPE_DEVICE);
CONSTANT(ZE_TYPE_SHARED, ZE_MEMORY_TYPE_SHARED);
CONSTANT(ZE_DMA_BUF, ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF);
CONSTANT(ZE_BLOCKING_FREE, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE);
CONSTANT(ZE_READWRITE, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);

FIELD(ze_descriptor, kind, ze_external_memory_export_fd_t, stype);
FIELD(ze_descriptor, next, ze_external_memory_export_fd_t, pNext);
FIELD(ze_descriptor, flags, ze_external_memory_export_fd_t, flags);
FIELD(ze_descriptor, fd, ze_external_memory_export_fd_t, fd);

FIELD(ze_descriptor, fd, ze_device_mem_alloc_desc_t, ordinal);

FIELD(ze_descriptor, size, ze_physical_mem_desc_t, size);

FIELD(ze_descriptor, flags, ze_memory_free_ext_desc_t, freePolicy);

SIZE(ze_properties, ze_memory_allocation_properties_t);
FIELD(ze_properties, kind, ze_memory_allocation_properties_t, stype);
FIELD(ze_properties, next, ze_memory_allocation_properties_t, pNext);
FIELD(ze_properties, type, ze_memory_allocation_properties_t, type);
FIELD(ze_properties, id, ze_memory_allocation_properties_t, id);
FIELD(ze_properties, page_size, ze_memory_allocation_properties_t, pageSize);

SIZE(ze_device_properties, ze_device_properties_t);
FIELD(ze_device_properties, kind, ze_device_properties_t, stype);
FIELD(ze_device_properties, next, ze_device_properties_t, pNext);
FIELD(ze_device_properties, type, ze_device_properties_t, type);

SIZE(ze_ipc_handle, ze_ipc_mem_handle_t);

template <> constexpr bool may_be_longer<ze_descriptor> = true;

ZE_CALLS(CALL)

#if ZE_API_VERSION_CURRENT_M >= ZE_MAKE_VERSION(1, 14)
static_assert(is_same_call(decltype(ze_calls::zeDriverGetDefaultContext){},
			   (decltype(&zeDriverGetDefaultContext))0));
#endif
