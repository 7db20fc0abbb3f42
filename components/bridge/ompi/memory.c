/*
 * Open MPI's memory component: takes its patcher's place, if the user names it: --mca memory omh.
 *
 * Nothing that Open MPI offers can stop UCX or libfabric from caching, should our hooks be
 * displaced. So where either is loaded, the patcher runs too.
 */
#include <errno.h>
#include <string.h>

#include "ompi.h"
#include "private.h"

#define PRIORITY 40 /* the patcher has 80 */

static const struct abi_memory_component *patcher;

/* The selection is a list of names, or ^ and a list of those to leave out. */
static bool is_named(void)
{
	int (*find)(const char *project, const char *framework, const char *component,
		    const char *name) = omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_base_var_find");
	int (*get)(int index, const void *value, void *source, const char **file) =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_base_var_get_value");
	const int index = find && get ? find("opal", "memory", NULL, NULL) : -1;
	const char *const *selection = NULL;

	return index >= 0 && get(index, &selection, NULL, NULL) == ABI_SUCCESS && selection &&
	       *selection && **selection != '^' && strstr(*selection, "omh");
}

/* With the patcher left out, Open MPI would else take us, though the user wants no hooks. */
static int memory_query(int *priority)
{
	*priority = PRIORITY;
	return is_named() ? ABI_SUCCESS : ABI_NOT_AVAILABLE;
}

static int open_patcher(void)
{
	const struct abi_memory_component *found =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_memory_patcher_component");
	int priority = -1;

	if (!found || found->query(&priority) != ABI_SUCCESS || priority < 0 ||
	    found->base.open() != ABI_SUCCESS)
		return omh_set_error(-ENOTSUP, "UCX and libfabric need Open MPI's patcher beside "
					       "ours, and it cannot run (leave out --mca memory)");
	patcher = found;
	return 0;
}

static int memory_close(void)
{
	if (patcher)
		patcher->base.close();
	patcher = NULL;
	omh_ompi_feed_stop(OMH_OMPI_MEMORY);
	return ABI_SUCCESS;
}

static int check_support(void)
{
	if (omh_support() & OMH_SUPPORT_RELEASE)
		return 0;
	return omh_set_error(-ENOTSUP, "we cannot see every release (leave out --mca memory)");
}

/* Until it is told of support, Open MPI does not cache. */
static int memory_open(void)
{
	if (omh_ompi_take_over(false) == 0 && omh_ompi_feed_start(OMH_OMPI_MEMORY) == 0 &&
	    check_support() == 0 && (!omh_ompi_has_listeners() || open_patcher() == 0)) {
		omh_opal.set_support(ABI_HOOKS_SEE_FREE_AND_MUNMAP);
		return ABI_SUCCESS;
	}
	omh_warn("Open MPI will not cache registrations", omh_last_error());
	memory_close();
	return ABI_NOT_AVAILABLE;
}

static int ignore_registration(void *base, size_t length, uint64_t cookie)
{
	(void)base, (void)length, (void)cookie;
	return ABI_SUCCESS;
}

static void ignore_alignment(int use_memalign, size_t threshold)
{
	(void)use_memalign, (void)threshold;
}

OMH_BRIDGE_EXPORT struct abi_memory_component mca_memory_omh_component = {
	.base = { OMH_OMPI_COMPONENT("opal", "memory", 2), .open = memory_open,
		  .close = memory_close },
	.query = memory_query,
	.registered = ignore_registration,
	.deregistered = ignore_registration,
	.set_alignment = ignore_alignment,
};
