/*
 * Whether Level Zero calls an address its own. The question needs a context, so one is made, but
 * only for drivers that the program has initialised. Intel's answers for every context of a driver.
 */
#include <stdlib.h>

#include "ze_api.h"

#define DRIVERS_MAX 8

struct ze_calls omh_ze;

static void add_driver(struct ze_gpus *gpus, void *driver)
{
	uint32_t count = (uint32_t)(OMH_GPUS_MAX - gpus->count);
	void *devices[OMH_GPUS_MAX], *context;

	if (!count || omh_ze.zeDeviceGet(driver, &count, devices) || !count ||
	    omh_ze.zeContextCreate(driver, &(struct ze_descriptor){ .kind = ZE_CONTEXT_DESC },
				   &context))
		return;
	for (uint32_t i = 0; i < count; i++) {
		struct ze_gpu *gpu = &gpus->list[gpus->count++];

		*gpu = (struct ze_gpu){ .driver = driver,
					.context = context,
					.device = devices[i] };
		omh_ze.zeDeviceGetSubDevices(gpu->device, &(uint32_t){ ZE_TILES_MAX }, gpu->tiles);
	}
}

static bool starts_a_driver(const struct ze_gpus *gpus, int i)
{
	return i == 0 || gpus->list[i].context != gpus->list[i - 1].context;
}

const struct ze_gpus *omh_ze_list(void)
{
	static struct ze_gpus *_Atomic published;
	struct ze_gpus *first = published, *gpus;
	void *drivers[DRIVERS_MAX];
	uint32_t count = DRIVERS_MAX;

	if (first || omh_ze.zeDriverGet(&count, drivers) || !count ||
	    !(gpus = calloc(1, sizeof(*gpus))))
		return first;
	for (uint32_t i = 0; i < count; i++)
		add_driver(gpus, drivers[i]);
	if (atomic_compare_exchange_strong(&published, &first, gpus))
		return gpus;
	for (int i = 0; i < gpus->count; i++)
		if (starts_a_driver(gpus, i))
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
	const struct ze_gpus *gpus = omh_ze_list();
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

static const char *const names[] = { ZE_CALLS(OMH_CALL_NAME) NULL };

struct omh_runtime omh_ze_runtime = {
	.library = "libze_loader.so.1",
	.names = names,
	.essential = offsetof(struct ze_calls, zeMemFreeExt) / sizeof(void *),
	.calls = &omh_ze,
	.owner = owner,
};
