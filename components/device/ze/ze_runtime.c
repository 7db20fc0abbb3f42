/*
 * Whether Level Zero calls an address its own. The question needs a context, and Intel's driver
 * answers for all of its contexts through any one.
 */
#include <stdlib.h>
#include <string.h>

#include "ze_api.h"

#define DRIVERS_MAX 8

struct ze_calls omh_ze;

static _Atomic bool has_npu_driver;

static void notice(const char *name)
{
	if (!strncmp(name, "libze_intel_npu.", strlen("libze_intel_npu.")) ||
	    !strncmp(name, "libze_intel_vpu.", strlen("libze_intel_vpu.")))
		has_npu_driver = true;
}

/*
 * zeDriverGet bars a driver that is loaded and not yet initialised from a later zeInit, if that
 * driver fails the call, as the NPU's does. From 1.26 the loader loads a driver only to initialise
 * it, and zelGetLoaderVersion came in the same series.
 */
static bool may_hide_a_driver(void)
{
	return has_npu_driver && !omh_ze.zelGetLoaderVersion;
}

/* Where the loader wraps a driver's handles it does not wrap this one, and would crash on it. */
static void *default_context(void *driver)
{
	void *own = NULL;

	if (!omh_ze.zeDriverGetDefaultContext || !omh_ze.zelLoaderTranslateHandle ||
	    omh_ze.zelLoaderTranslateHandle(ZE_DRIVER_HANDLE, driver, &own) || own != driver)
		return NULL;
	return omh_ze.zeDriverGetDefaultContext(driver);
}

/* Intel's driver calls prctl(PR_SET_PTRACER_ANY) as it makes a context, from 26.01. No call can
 * read the old setting back. Those versions are for Level Zero 1.14, and have a default context. */
static bool find_context(struct ze_gpu *gpu, bool is_opening)
{
	int version = 0;

	gpu->context_allows_tracing =
		omh_ze.zeDriverGetApiVersion(gpu->driver, &version) || version >= ZE_VERSION_1_14;
	if (gpu->context_allows_tracing && (gpu->context = default_context(gpu->driver)))
		return true;
	gpu->owns_context = true;
	return (is_opening || !gpu->context_allows_tracing) &&
	       !omh_ze.zeContextCreate(gpu->driver,
				       &(struct ze_descriptor){ .kind = ZE_CONTEXT_DESC },
				       &gpu->context);
}

static bool is_gpu(void *device)
{
	struct ze_device_properties properties = { .kind = ZE_DEVICE_PROPERTIES };

	return !omh_ze.zeDeviceGetProperties(device, &properties) && properties.type == ZE_GPU;
}

static void add_driver(struct ze_gpus *gpus, void *driver, uint32_t index, bool is_opening)
{
	struct ze_gpu shared = { .driver = driver, .driver_index = index };
	uint32_t count = (uint32_t)(OMH_GPUS_MAX - gpus->count);
	void *devices[OMH_GPUS_MAX];

	if (!count || omh_ze.zeDeviceGet(driver, &count, devices))
		return;
	for (uint32_t i = 0; i < count; i++) {
		if (!is_gpu(devices[i]))
			continue;
		if (!shared.context && !find_context(&shared, is_opening))
			return;
		struct ze_gpu *gpu = &gpus->list[gpus->count++];

		*gpu = shared;
		gpu->device = devices[i];
		gpu->device_index = i;
		omh_ze.zeDeviceGetSubDevices(gpu->device, &(uint32_t){ ZE_TILES_MAX }, gpu->tiles);
	}
}

static bool starts_a_driver(const struct ze_gpus *gpus, int i)
{
	return i == 0 || gpus->list[i].driver != gpus->list[i - 1].driver;
}

/* zeDriverGet also lists the drivers that zeInitDrivers has started. A list with no GPU is not
 * kept, since that call can start them one kind at a time. */
const struct ze_gpus *omh_ze_list(bool is_opening)
{
	static struct ze_gpus *_Atomic published;
	struct ze_gpus *first = published, *gpus;
	void *drivers[DRIVERS_MAX];
	uint32_t count = DRIVERS_MAX;

	if (first || (!is_opening && may_hide_a_driver()) || omh_ze.zeDriverGet(&count, drivers) ||
	    !count || !(gpus = calloc(1, sizeof(*gpus))))
		return first;
	for (uint32_t i = 0; i < count; i++)
		add_driver(gpus, drivers[i], i, is_opening);
	if (gpus->count && atomic_compare_exchange_strong(&published, &first, gpus))
		return gpus;
	for (int i = 0; i < gpus->count; i++)
		if (starts_a_driver(gpus, i) && gpus->list[i].owns_context)
			omh_ze.zeContextDestroy(gpus->list[i].context);
	free(gpus);
	return first;
}

static bool ask(void *context, const void *addr, struct ze_properties *properties, void **device)
{
	properties->kind = ZE_MEMORY_ALLOCATION_PROPERTIES;
	*device = NULL;
	return !omh_ze.zeMemGetAllocProperties(context, addr, properties, device) &&
	       (properties->type == ZE_TYPE_DEVICE || properties->type == ZE_TYPE_SHARED);
}

/* Shared memory may name no device, and is then any one's. */
static bool is_part(const struct ze_gpu *gpu, const void *device)
{
	if (device == gpu->device || !device)
		return true;
	for (size_t i = 0; i < ZE_TILES_MAX; i++)
		if (device == gpu->tiles[i])
			return true;
	return false;
}

bool omh_ze_owns(const struct ze_gpu *gpu, const void *addr, struct ze_properties *properties)
{
	void *device;

	return ask(gpu->context, addr, properties, &device) && is_part(gpu, device);
}

static int owner(const void *addr)
{
	const struct ze_gpus *gpus = omh_ze_list(false);
	struct ze_properties properties = { 0 };
	void *device = NULL;
	bool is_known = false;

	if (!gpus)
		return OMH_OWNER_ASLEEP;
	for (int i = 0; i < gpus->count; i++) {
		if (starts_a_driver(gpus, i))
			is_known = ask(gpus->list[i].context, addr, &properties, &device);
		if (is_known && is_part(&gpus->list[i], device))
			return i;
	}
	return OMH_OWNER_NONE;
}

static const char *const names[] = { ZE_CALLS(OMH_CALL_NAME) "zeDriverGetDefaultContext",
				     "zelGetLoaderVersion", NULL };

struct omh_runtime omh_ze_runtime = {
	.library = "libze_loader.so.1",
	.names = names,
	.essential = offsetof(struct ze_calls, zeMemFreeExt) / sizeof(void *),
	.calls = &omh_ze,
	.owner = owner,
	.notice = notice,
};
