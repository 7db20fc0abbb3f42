/* What we use of ROCm's HSA runtime, declared here so that the build needs no ROCm package. */
#ifndef OMH_ROCM_API_H
#define OMH_ROCM_API_H

#include "../common/runtimes.h"

enum {
	ROCM_INVALID_AGENT = 0x1004,
	ROCM_NOT_INITIALIZED = 0x100b,
	ROCM_AGENT_INFO_DEVICE = 17,
	ROCM_DEVICE_TYPE_GPU = 1,
	ROCM_POINTER_TYPE_HSA = 1,
	ROCM_POINTER_TYPE_GRAPHICS = 3,
	ROCM_POINTER_TYPE_IPC = 4,
	ROCM_POOL_INFO_SEGMENT = 0,
	ROCM_POOL_INFO_RUNTIME_ALLOC_ALLOWED = 5,
	ROCM_SEGMENT_GLOBAL = 0,
	ROCM_MEMORY_TYPE_PINNED = 1,
	ROCM_ACCESS_PERMISSION_RW = 3,
};

struct rocm_pointer_info {
	uint32_t size;
	int type;
	void *base, *host_base;
	size_t length;
	void *user_data, *agent;
};
struct rocm_access {
	int permissions;
	void *agent;
};
struct rocm_ipc_handle {
	uint32_t words[8];
};
typedef int rocm_visitor(void *item, void *arg);
typedef void rocm_callback(void *addr, void *arg);

/* A handle is a struct of one 64-bit word, which is passed as a pointer is. */
#define ROCM_CALLS(X)                                                                              \
	X(hsa_init, (void))                                                                        \
	X(hsa_shut_down, (void))                                                                   \
	X(hsa_iterate_agents, (rocm_visitor *, void *))                                            \
	X(hsa_agent_get_info, (void *, int, void *))                                               \
	X(hsa_memory_free, (void *))                                                               \
	X(hsa_amd_pointer_info,                                                                    \
	  (const void *, struct rocm_pointer_info *, void *, void *, void *))                      \
	X(hsa_amd_register_deallocation_callback, (void *, rocm_callback *, void *))               \
	X(hsa_amd_deregister_deallocation_callback, (void *, rocm_callback *))                     \
	X(hsa_amd_agent_iterate_memory_pools, (void *, rocm_visitor *, void *))                    \
	X(hsa_amd_memory_pool_get_info, (void *, int, void *))                                     \
	X(hsa_amd_memory_pool_allocate, (void *, size_t, uint32_t, void **))                       \
	X(hsa_amd_memory_pool_free, (void *))                                                      \
	X(hsa_amd_ipc_memory_create, (void *, size_t, struct rocm_ipc_handle *))                   \
	X(hsa_amd_ipc_memory_attach,                                                               \
	  (const struct rocm_ipc_handle *, size_t, uint32_t, void *const *, void **))              \
	X(hsa_amd_ipc_memory_detach, (void *))                                                     \
	X(hsa_amd_portable_export_dmabuf, (const void *, size_t, int *, uint64_t *))               \
	X(hsa_amd_vmem_get_access, (const void *, int *, void *))                                  \
	X(hsa_amd_vmem_set_access, (void *, size_t, const struct rocm_access *, size_t))           \
	X(hsa_amd_vmem_address_reserve, (void **, size_t, uint64_t, uint64_t))                     \
	X(hsa_amd_vmem_address_free, (void *, size_t))                                             \
	X(hsa_amd_vmem_handle_create, (void *, size_t, int, uint64_t, void **))                    \
	X(hsa_amd_vmem_handle_release, (void *))                                                   \
	X(hsa_amd_vmem_map, (void *, size_t, size_t, void *, uint64_t))                            \
	X(hsa_amd_vmem_unmap, (void *, size_t))

extern struct rocm_calls {
	ROCM_CALLS(OMH_CALL_POINTER)
} omh_rocm;

/* The GPU agents, by ordinal. They last only until the runtime's last shutdown. */
struct rocm_gpus {
	int count;
	void *agents[OMH_GPUS_MAX];
};
int omh_rocm_list(struct rocm_gpus *gpus);

enum rocm_memory {
	ROCM_ASLEEP,
	ROCM_NO_MEMORY, /* the host's, a hole, or addresses that are only reserved */
	ROCM_ALLOCATED,
	ROCM_IMPORTED,
	ROCM_VIRTUAL,
};
/* What is at addr. Fills in info for an allocation or an import. */
enum rocm_memory omh_rocm_memory_at(const void *addr, struct rocm_pointer_info *info);
/* Whether this agent may use the virtual memory at addr. */
bool omh_rocm_may_use(const void *addr, void *agent);

#endif
