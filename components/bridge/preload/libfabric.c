/* The doors of libfabric. Every domain, and so every cache, needs a fabric first. */
#include "door.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>

#include "components/bridge/job/report.h"
#include "components/bridge/libfabric/libfabric.h"
#include "components/bridge/libfabric/ranges.h"
#include "libfabric.h"
#include "rank.h"

#define FABRIC_DOOR(function, symbol_version)                                                      \
	{                                                                                          \
		.library = "libfabric", .name = #function, .version = (symbol_version)             \
	}

#ifndef WITHOUT_VERBS_DOORS
#define HAS_VERBS_DOORS true
#else
#define HAS_VERBS_DOORS false
#endif

typedef int fabric2_fn(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags,
		       void *context);

__typeof__(fi_fabric) door_fi_fabric;
fabric2_fn door_fi_fabric2;
__typeof__(fi_open) door_fi_open;

static atomic_bool was_used;
static __typeof__(omh_bridge_libfabric_before_pinning) *_Atomic before_pinning;

bool door_libfabric_was_used(void)
{
	return was_used;
}

void door_before_pinning(const void *addr, size_t length)
{
	__typeof__(omh_bridge_libfabric_before_pinning) *handler = before_pinning;

	if (handler)
		handler(addr, length);
}

/* The thread of --keep-memory releases memory, and so runs the hooks that change that cache. */
static void spare_from_keeping(const void *function)
{
	static struct door door = FABRIC_DOOR(fi_version, "FABRIC_1.0");
	__typeof__(fi_version) *version = door_next(&door, function);

	if (!version || version() >= OMH_FABRIC_RACES)
		rank_forbid_keeping("--keep-memory is off: its thread could corrupt the cache of "
				    "libfabric 2.6 and later (use an earlier one, or set malloc's "
				    "GLIBC_TUNABLES yourself)");
}

static void opened(const void *function, const struct fi_fabric_attr *attr)
{
	const struct omh_provider *provider =
		attr->prov_name ? omh_provider_named(attr->prov_name) : NULL;
	__typeof__(omh_bridge_libfabric_opened) *handler =
		provider ? door_bridge("omh_bridge_libfabric_opened") : NULL;
	const char *monitor = getenv("FI_MR_CACHE_MONITOR");

	was_used = true;
	if (handler) {
		handler(function, provider, HAS_VERBS_DOORS);
		before_pinning = door_bridge("omh_bridge_libfabric_before_pinning");
	} else if (provider && door_bridge_error() &&
		   !(monitor && strcmp(monitor, "disabled") == 0)) {
		omh_report_unprotected(OMH_RUNTIME_LIBFABRIC, "libfabric's cache is not guarded",
				       door_bridge_error());
	}
	if (provider)
		spare_from_keeping(function);
}

DOOR(door_fi_fabric, "fi_fabric@FABRIC_1.1")
int door_fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct door door = FABRIC_DOOR(fi_fabric, "FABRIC_1.1");
	__typeof__(fi_fabric) *next = DOOR_NEXT(&door);
	const int error = next ? next(attr, fabric, context) : -FI_ENOSYS;

	if (!error)
		opened((const void *)next, attr);
	return error;
}

DOOR(door_fi_fabric2, "fi_fabric2@FABRIC_1.8")
int door_fi_fabric2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags, void *context)
{
	static struct door door = FABRIC_DOOR(fi_fabric2, "FABRIC_1.8");
	fabric2_fn *next = DOOR_NEXT(&door);
	const int error = next ? next(info, fabric, flags, context) : -FI_ENOSYS;

	if (!error)
		opened((const void *)next, info->fabric_attr);
	return error;
}

/* A host, such as Open MPI, opens "mr_cache" to import a monitor of its own. */
DOOR(door_fi_open, "fi_open@FABRIC_1.5")
int door_fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
		 struct fid **fid, void *context)
{
	static struct door door = FABRIC_DOOR(fi_open, "FABRIC_1.5");
	__typeof__(fi_open) *next = DOOR_NEXT(&door);
	const int error =
		next ? next(version, name, attr, attr_len, flags, fid, context) : -FI_ENOSYS;
	__typeof__(omh_bridge_libfabric_cache_opened) *handler =
		!error && strcasecmp(name, "mr_cache") == 0
			? door_bridge("omh_bridge_libfabric_cache_opened")
			: NULL;

	if (handler)
		handler((const void *)next, *fid);
	return error;
}
