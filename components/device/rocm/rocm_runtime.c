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

bool omh_rocm_is_virtual(const void *addr, void *agent)
{
	int permissions = 0;

	/* ROCm 6.3 takes the address just past a mapping for part of it, but not the next. */
	return omh_rocm.hsa_amd_vmem_get_access &&
	       !omh_rocm.hsa_amd_vmem_get_access((void *)((uintptr_t)addr | 1), &permissions,
						 agent) &&
	       permissions;
}

static int owner(const void *addr)
{
	struct rocm_pointer_info info = { .size = sizeof(info) };
	const int result = omh_rocm.hsa_amd_pointer_info(addr, &info, NULL, NULL, NULL);
	struct rocm_gpus gpus;

	if (result == ROCM_NOT_INITIALIZED)
		return OMH_OWNER_ASLEEP;
	if (result || info.type == ROCM_POINTER_TYPE_LOCKED || omh_rocm_list(&gpus))
		return OMH_OWNER_NONE;
	for (int i = 0; i < gpus.count; i++)
		if (info.type == ROCM_POINTER_TYPE_UNKNOWN
			    ? omh_rocm_is_virtual(addr, gpus.agents[i])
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
