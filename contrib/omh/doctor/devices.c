/* What omh info and omh doctor say of GPUs. The add-on's own open and self-test supply it. */
#include "devices.h"

#include <errno.h>
#include <unistd.h>

#include "contrib/omh/doctor/doctor.h"
#include "contrib/routes/devices/device_routes.h"

static const char *const kinds[OMH_GPU_KINDS] = { "allocated", "virtual" };

/* The reasons in uncached are constants, so they mean the same in the parent. */
struct survey {
	int count, error;
	char why[320]; /* there is no GPU after the last */
	struct {
		struct omh_gpu gpu;
		bool dmabuf;
	} list[OMH_GPUS_MAX];
};

static bool exports_dmabuf(const struct omh_gpu *gpu)
{
	struct omh_buffer buffer = { .gpu = gpu, .length = OMH_PIECES * OMH_PIECE };
	int fd = -1;

	if (!gpu->device.export_fd || gpu->vendor->enter(&buffer))
		return false;
	if (!gpu->vendor->allocate(&buffer)) {
		if ((fd = omh_buffer_backing(&buffer).dmabuf) >= 0)
			close(fd);
		gpu->vendor->free(&buffer);
	}
	if (gpu->vendor->leave)
		gpu->vendor->leave(&buffer);
	return fd >= 0;
}

static void open_all(const void *vendor, void *result)
{
	struct survey *survey = result;
	const struct omh_gpu *gpu;
	int error;

	for (; !(error = omh_gpu_open(vendor, survey->count, &gpu)); survey->count++) {
		survey->list[survey->count].gpu = *gpu;
		survey->list[survey->count].dmabuf = exports_dmabuf(gpu);
	}
	survey->error = error;
	snprintf(survey->why, sizeof(survey->why), "%s", omh_last_error());
}

static void take_survey(const struct omh_vendor *vendor, struct survey *survey)
{
	*survey = (struct survey){ 0 };
	snprintf(survey->why, sizeof(survey->why), "%s: the driver crashed or hung", vendor->name);
	device_in_child(open_all, vendor, survey, sizeof(*survey));
}

static struct doctor_text summary_of(const struct omh_gpu *gpu, bool dmabuf)
{
	struct doctor_text text = { "" };

	doctor_append(&text, "", gpu->name);
	for (size_t kind = 0; kind < OMH_GPU_KINDS; kind++) {
		doctor_append(&text, kind ? "; " : ": ", kinds[kind]);
		doctor_append(&text, " ",
			      gpu->uncached[kind] ? "memory is not cached" : "memory is cached");
		if (gpu->uncached[kind])
			doctor_append(&text, ", since ", gpu->uncached[kind]);
	}
	doctor_append(&text, "; ",
		      dmabuf ? "dma-buf" : "no dma-buf, so an adapter needs peer memory");
	return text;
}

json_t *devices_list(void)
{
	json_t *list = json_array();
	struct survey survey;

	for (size_t v = 0; v < OMH_VENDORS; v++) {
		const char *vendor = omh_vendors[v]->name;

		take_survey(omh_vendors[v], &survey);
		for (int i = 0; i < survey.count; i++) {
			const struct omh_gpu *gpu = &survey.list[i].gpu;
			const bool dmabuf = survey.list[i].dmabuf;
			json_t *cached = json_array();

			for (size_t kind = 0; kind < OMH_GPU_KINDS; kind++)
				if (!gpu->uncached[kind])
					json_array_append_new(cached, json_string(kinds[kind]));
			json_array_append_new(list, json_pack("{ss ss so sb ss}", "vendor", vendor,
							      "name", gpu->name, "cached", cached,
							      "dmabuf", dmabuf, "detail",
							      summary_of(gpu, dmabuf).bytes));
		}
		if (!survey.count || !survey.error)
			json_array_append_new(list, json_pack("{ss sn s[] sb so}", "vendor", vendor,
							      "name", "cached", "dmabuf", false,
							      "detail", tool_string(survey.why)));
	}
	return list;
}

void devices_print(json_t *list)
{
	puts("\nDevices");
	for (size_t i = 0; i < json_array_size(list); i++) {
		tool_print(stdout,
			   json_string_value(json_object_get(json_array_get(list, i), "detail")));
		putchar('\n');
	}
	json_decref(list);
}

static unsigned check_routes(const struct omh_vendor *vendor, json_t *list)
{
	unsigned outcomes[DEVICE_STALE + 1] = { 0 };
	struct doctor_text failed = { "" };

	for (const struct device_route *route = device_routes_of(vendor); route->name; route++) {
		const struct device_verdict verdict =
			device_route_try(vendor, route, &device_counted_cache);

		outcomes[verdict.outcome]++;
		if (verdict.outcome == DEVICE_STALE || verdict.outcome == DEVICE_BROKEN)
			doctor_append(&failed, "; ", route->name);
		json_array_append_new(list, json_pack("{ss ss ss sb sb so}", "group", vendor->name,
						      "name", route->name, "outcome",
						      device_outcome_name(verdict.outcome),
						      "promised", true, "proven", verdict.reused,
						      "detail", tool_string(verdict.why)));
	}
	if (*failed.bytes)
		doctor_find(
			"device routes", DOCTOR_FAILURE,
			"Do not cache this GPU's memory, and report this with the output of omh "
			"doctor --json.",
			"unsafe on %s:0: %s", vendor->name, failed.bytes);
	else
		doctor_find("device routes", DOCTOR_OK, NULL,
			    "on %s:0, %u are fresh, %u are uncached and %u cannot run",
			    vendor->name, outcomes[DEVICE_FRESH], outcomes[DEVICE_UNCACHED],
			    outcomes[DEVICE_ABSENT]);
	return outcomes[DEVICE_STALE] + outcomes[DEVICE_BROKEN];
}

unsigned doctor_check_devices(json_t *routes)
{
	struct survey survey;
	unsigned unsafe = 0;
	bool any = false;

	for (size_t v = 0; v < OMH_VENDORS; v++) {
		take_survey(omh_vendors[v], &survey);
		any |= survey.error != -ENOENT;
		for (int i = 0; i < survey.count; i++) {
			const struct omh_gpu *gpu = &survey.list[i].gpu;

			doctor_find("devices",
				    gpu->uncached[OMH_GPU_ALLOCATED] ? DOCTOR_WARNING : DOCTOR_OK,
				    NULL, "%s", summary_of(gpu, survey.list[i].dmabuf).bytes);
		}
		if (survey.count) {
			doctor_find("devices", DOCTOR_NOTE, NULL, "%s: never cached: %s",
				    omh_vendors[v]->name, omh_vendors[v]->never_cached);
			unsafe += check_routes(omh_vendors[v], routes);
		}
		if (survey.error != -ENOENT && (!survey.count || !survey.error))
			doctor_find("devices", DOCTOR_NOTE, NULL, "%s", survey.why);
	}
	if (!any)
		doctor_find("devices", DOCTOR_NOTE, NULL,
			    "no CUDA, ROCm or Level Zero driver is installed");
	return unsafe;
}
