/* Whether CUDA calls an address its own. It needs no context, and fails before cuInit. */
#include "cuda_api.h"

struct cuda_calls omh_cuda;
_Static_assert(sizeof(omh_cuda) <= OMH_CALLS_MAX * sizeof(void *), "the binder has room");

static int owner(const void *addr)
{
	static const int attributes[] = { CUDA_MEMORY_TYPE, CUDA_IS_MANAGED, CUDA_DEVICE_ORDINAL };
	int type = 0, is_managed = 0, ordinal = 0;
	const int result = omh_cuda.cuPointerGetAttributes(
		3, attributes, (void *[]){ &type, &is_managed, &ordinal }, addr);

	if (result == CUDA_NOT_INITIALIZED)
		return OMH_OWNER_ASLEEP;
	if (result || (type != CUDA_MEMORYTYPE_DEVICE && !is_managed))
		return OMH_OWNER_NONE;
	return ordinal < 0 ? 0 : ordinal;
}

static const char *const names[] = { CUDA_CALLS(OMH_CALL_NAME) NULL };

struct omh_runtime omh_cuda_runtime = {
	.library = "libcuda.so.1",
	.names = names,
	.essential = 2, /* the add-on checks the driver's version for the rest */
	.calls = &omh_cuda,
	.owner = owner,
};
