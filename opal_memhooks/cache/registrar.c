/* A caller's registrar, read, checked and called. Not from a hook. */
#include "cache/registrar.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

#define KNOWN_FLAGS                                                                                \
	((uint64_t)OMH_REGISTRAR_DEREG_ANYWHERE | OMH_REGISTRAR_DONTFORK | OMH_REGISTRAR_DMABUF |  \
	 OMH_REGISTRAR_USER_LIMIT)

OMH_TLS struct omh_registrar_calls omh_registrar_calls;

static const char *fault_of(const struct omh_registrar *registrar)
{
	if (registrar->flags & ~KNOWN_FLAGS)
		return "has unknown flags";
	if (registrar->flags & OMH_REGISTRAR_DONTFORK &&
	    !(registrar->flags & OMH_REGISTRAR_DEREG_ANYWHERE))
		return "needs OMH_REGISTRAR_DEREG_ANYWHERE beside OMH_REGISTRAR_DONTFORK";
	if (registrar->flags & OMH_REGISTRAR_DMABUF && !registrar->reg_with)
		return "needs a reg_with beside OMH_REGISTRAR_DMABUF";
	if (registrar->alignment & (registrar->alignment - 1))
		return "has an alignment that is not a power of two";
	if (registrar->max_length && registrar->max_length < registrar->alignment)
		return "has a max_length below its alignment";
	return NULL;
}

int omh_registrar_read(struct omh_registrar *ours, const struct omh_registrar *theirs)
{
	int error = OMH_STRUCT_READ(ours, theirs, omh_registrar, context);

	if (error)
		return error;
	if (!ours->reg && !ours->reg_with)
		return omh_error_null("omh_cache_create", "the registrar's reg");
	if (!ours->dereg)
		return omh_error_null("omh_cache_create", "the registrar's dereg");
	if (fault_of(ours))
		return omh_set_error(-EINVAL, "omh_cache_create: the registrar %s", fault_of(ours));
	return 0;
}

/* Any refusal of a dma-buf leaves peer memory to try. */
static bool reg_by_dmabuf(const struct omh_cache *cache, struct omh_registration what, void **key)
{
	int error;

	if (!cache->device.export_fd || !(cache->registrar.flags & OMH_REGISTRAR_DMABUF) ||
	    cache->device.export_fd(cache->device.context, what.addr, what.length, &what.dmabuf_fd,
				    &what.dmabuf_offset))
		return false;
	error = cache->registrar.reg_with(cache->registrar.context, &what, key);
	close(what.dmabuf_fd);
	return !error;
}

int omh_run_reg_with(const struct omh_cache *cache, const struct omh_region *region, void *argument,
		     void **key)
{
	const struct omh_registrar *const registrar = &cache->registrar;
	const struct omh_registration what = {
		.size = sizeof(what),
		.addr = (void *)omh_region_base(region),
		.length = omh_region_length(region),
		.access = region->access | cache->extra_access,
		.dmabuf_fd = -1,
		.device = cache->given_device,
		.argument = argument,
		.registrar = registrar,
	};

	return reg_by_dmabuf(cache, what, key)
		       ? 0
		       : registrar->reg_with(registrar->context, &what, key);
}

int omh_explain_refusal(const struct omh_cache *cache, const struct omh_region *region,
			const char *function, int error, unsigned serial)
{
	error = error < 0 ? error : -error;
	if (omh_error_serial() != serial)
		return error; /* the registrar knows the cause better */
	if (omh_region_length(region) > cache->registrar.max_length)
		return omh_set_error(
			error, "%s: %zu bytes are more than the registrar's largest region, of %zu",
			function, omh_region_length(region), cache->registrar.max_length);
	return omh_set_error(error, "%s: the registrar refused %zu bytes at %p: %s", function,
			     omh_region_length(region), (void *)omh_region_base(region),
			     strerror(-error));
}
