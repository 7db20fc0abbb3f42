/* Whether ROCm calls an address its own. Every call here fails cleanly before hsa_init. */
#include "rocm_api.h"

struct rocm_calls omh_rocm;

static int add_if_gpu(void *agent, void *arg)
{
	struct rocm_gpus *gpus = arg;
	int type;

	if (!omh_rocm.hsa_agent_get_info(agent, ROCM_AGENT_INFO_DEVICE, &type) &&
	    type == ROCM_DEVICE_TYPE_GPU && gpus->count < OMH_GPUS_MAX)
		gpus->agents[gpus->count++] = agent;
	return 0;
}

int omh_rocm_list(struct rocm_gpus *gpus)
{
	gpus->count = 0;
	return omh_rocm.hsa_iterate_agents(add_if_gpu, gpus);
}

static int get_access(const void *addr, int *permissions, void *agent)
{
	/* The runtime takes the address just past a mapping for part of it, but not the next. */
	return omh_rocm.hsa_amd_vmem_get_access((void *)((uintptr_t)addr | 1), permissions, agent);
}

bool omh_rocm_may_use(const void *addr, void *agent)
{
	int permissions = 0;

	return !get_access(addr, &permissions, agent) && permissions;
}

enum rocm_memory omh_rocm_memory_at(const void *addr, struct rocm_pointer_info *info)
{
	int result;

	/* hsa_amd_pointer_info is no guide to virtual memory: ROCm 6 calls it unknown, 7.0 reserved
	 * whether or not it is mapped, and later ones give wrong bounds or crash on an import.
	 * This call complains of the agent only once it has found a mapping. */
	if (omh_rocm.hsa_amd_vmem_get_access &&
	    get_access(addr, &(int){ 0 }, NULL) == ROCM_INVALID_AGENT)
		return ROCM_VIRTUAL;
	*info = (struct rocm_pointer_info){ .size = sizeof(*info) };
	if ((result = omh_rocm.hsa_amd_pointer_info(addr, info, NULL, NULL, NULL)))
		return result == ROCM_NOT_INITIALIZED ? ROCM_ASLEEP : ROCM_NO_MEMORY;
	if (info->type == ROCM_POINTER_TYPE_IPC || info->type == ROCM_POINTER_TYPE_GRAPHICS)
		return ROCM_IMPORTED;
	return info->type == ROCM_POINTER_TYPE_HSA ? ROCM_ALLOCATED : ROCM_NO_MEMORY;
}

static int owner(const void *addr)
{
	struct rocm_pointer_info info;
	const enum rocm_memory memory = omh_rocm_memory_at(addr, &info);
	struct rocm_gpus gpus;

	if (memory == ROCM_ASLEEP)
		return OMH_OWNER_ASLEEP;
	if (memory == ROCM_NO_MEMORY || omh_rocm_list(&gpus))
		return OMH_OWNER_NONE;
	for (int i = 0; i < gpus.count; i++)
		if (memory == ROCM_VIRTUAL ? omh_rocm_may_use(addr, gpus.agents[i])
					   : info.agent == gpus.agents[i])
			return i;
	return OMH_OWNER_NONE;
}

static const char *const names[] = { ROCM_CALLS(OMH_CALL_NAME) NULL };

struct omh_runtime omh_rocm_runtime = {
	.library = "libhsa-runtime64.so.1",
	.names = names,
	.essential = offsetof(struct rocm_calls, hsa_amd_portable_export_dmabuf) / sizeof(void *),
	.calls = &omh_rocm,
	.owner = owner,
};
