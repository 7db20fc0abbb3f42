/* A caller's registrar, and the list of those that our own libraries hand out. Not from a hook. */
#include "cache/registrar.h"

#include <errno.h>

#include "base/error.h"
#include "base/lock.h"

#define FIRST_SIZE OMH_SIZE_THROUGH(omh_registrar, context)
#define KNOWN_FLAGS                                                                                \
	((uint64_t)OMH_REGISTRAR_DEREG_ANYWHERE | OMH_REGISTRAR_DONTFORK | OMH_REGISTRAR_DMABUF)

/* Under the life-cycle lock. */
static struct omh_bundled_registrar *bundle;

void omh_bundled_add(struct omh_bundled_registrar *bundled)
{
	bundled->registrar.size = FIRST_SIZE;
	omh_lock();
	bundled->next = bundle;
	bundle = bundled;
	omh_unlock();
}

void omh_bundled_remove(struct omh_bundled_registrar *bundled)
{
	struct omh_bundled_registrar **link = &bundle;

	omh_lock();
	while (*link && *link != bundled)
		link = &(*link)->next;
	if (*link)
		*link = bundled->next;
	omh_unlock();
}

static int complete_if_bundled(struct omh_registrar *ours)
{
	const int error = omh_enter("omh_cache_create");

	if (error)
		return error;
	for (const struct omh_bundled_registrar *b = bundle; b; b = b->next)
		if (b->registrar.reg == ours->reg && b->registrar.dereg == ours->dereg &&
		    b->registrar.context == ours->context)
			*ours = b->registrar;
	omh_unlock();
	return 0;
}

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
	if (ours->size == FIRST_SIZE && (error = complete_if_bundled(ours)))
		return error;
	if (fault_of(ours))
		return omh_set_error(-EINVAL, "omh_cache_create: the registrar %s", fault_of(ours));
	return 0;
}
