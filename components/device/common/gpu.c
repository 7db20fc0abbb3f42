/* The add-on's public calls. They take no lock: of two threads that open a GPU, the first wins. */
#include "gpu.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "../opal_memhooks_device.h"

const struct omh_vendor *const omh_vendors[OMH_VENDORS] = { &omh_cuda_vendor, &omh_rocm_vendor,
							    &omh_ze_vendor };

static const struct omh_gpu *_Atomic gpus[OMH_VENDORS][OMH_GPUS_MAX];

static size_t index_of(const struct omh_runtime *runtime)
{
	size_t index = 0;

	while (index < OMH_VENDORS - 1 && omh_vendors[index]->runtime != runtime)
		index++;
	return index;
}

/* Gives the number of GPUs. */
static int start(const struct omh_vendor *vendor)
{
	struct omh_runtime *runtime = vendor->runtime;
	const char *lacks = NULL;
	int result = omh_runtime_bind(runtime, 0, &lacks);

	if (result == -ENOENT)
		return omh_set_error(result, "%s: the driver is not installed (%s)", vendor->name,
				     dlerror());
	if (result)
		return omh_set_error(result, "%s: %s is too old, for it lacks %s; update it",
				     vendor->name, runtime->library, lacks);
	result = vendor->start();
	if (result >= 0)
		runtime->is_awake = true;
	return result;
}

int omh_gpu_open(const struct omh_vendor *vendor, int ordinal, const struct omh_gpu **result)
{
	const struct omh_gpu *_Atomic *slot;
	struct omh_gpu *gpu;
	int count;

	if (ordinal < 0 || ordinal >= OMH_GPUS_MAX)
		return omh_set_error(-ENODEV, "%s: there is no GPU %d: ordinals run from 0 to %d",
				     vendor->name, ordinal, OMH_GPUS_MAX - 1);
	if (vendor->runtime->is_inherited)
		return omh_set_error(-ENODEV,
				     "%s: the child of a fork cannot use its parent's GPUs",
				     vendor->name);
	slot = &gpus[index_of(vendor->runtime)][ordinal];
	if ((*result = *slot))
		return 0;
	if ((count = start(vendor)) < 0)
		return count;
	if (ordinal >= count)
		return omh_set_error(-ENODEV, "%s: there is no GPU %d: this process sees %d",
				     vendor->name, ordinal, count);
	if (!(gpu = malloc(sizeof(*gpu))))
		return omh_set_error(-ENOMEM, "%s: no memory for a device", vendor->name);
	*gpu = (struct omh_gpu){
		.device = { .size = sizeof(gpu->device), .name = gpu->name, .context = gpu },
		.vendor = vendor,
		.ordinal = ordinal,
	};
	snprintf(gpu->name, sizeof(gpu->name), "%s:%d", vendor->name, ordinal);
	vendor->describe(gpu);
	omh_gpu_self_test(gpu);
	if (atomic_compare_exchange_strong(slot, result, gpu))
		*result = gpu;
	else
		free(gpu);
	return 0;
}

static int open_device(const char *function, const struct omh_vendor *vendor, int ordinal,
		       const struct omh_device **device)
{
	const struct omh_gpu *gpu = NULL;
	int error;

	if (!device)
		return omh_set_error(-EINVAL, "%s: device is a null pointer", function);
	error = vendor ? omh_gpu_open(vendor, ordinal, &gpu) : 0;
	if (!error)
		*device = gpu ? &gpu->device : NULL;
	return error;
}

int omh_cuda_open(int ordinal, const struct omh_device **device)
{
	return open_device(__func__, &omh_cuda_vendor, ordinal, device);
}

int omh_rocm_open(int ordinal, const struct omh_device **device)
{
	return open_device(__func__, &omh_rocm_vendor, ordinal, device);
}

int omh_ze_open(int ordinal, const struct omh_device **device)
{
	return open_device(__func__, &omh_ze_vendor, ordinal, device);
}

int omh_device_of(const void *addr, const struct omh_device **device)
{
	int ordinal = 0;
	const struct omh_runtime *runtime;

	omh_runtimes_look();
	runtime = omh_runtimes_find(addr, &ordinal);
	return open_device(__func__, runtime ? omh_vendors[index_of(runtime)] : NULL, ordinal,
			   device);
}
