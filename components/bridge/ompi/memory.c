/*
 * Open MPI's memory component: takes its patcher's place, when the first cache is created.
 *
 * Nothing that Open MPI offers can stop UCX or libfabric from caching, should our hooks be
 * displaced. So where either is loaded, the patcher runs too.
 */
#include <errno.h>

#include "ompi.h"

#define BRIDGE "ompi-memory"
/* The patcher has 80. Taking hooks away from a job is for the user to ask. */
#define PRIORITY 40

static const struct abi_memory_component *patcher;

static int memory_query(int *priority)
{
	*priority = PRIORITY;
	return ABI_SUCCESS;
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
	omh_ompi_feed_stop();
	return ABI_SUCCESS;
}

/* Until it is told of support, Open MPI does not cache. */
static int memory_open(void)
{
	if (omh_ompi_take_over(false) == 0 && omh_ompi_feed_start(BRIDGE) == 0 &&
	    (!omh_ompi_has_listeners() || open_patcher() == 0)) {
		omh_opal.set_support(ABI_HOOKS_SEE_FREE_AND_MUNMAP);
		return ABI_SUCCESS;
	}
	omh_bridge_give_up(BRIDGE, OMH_OMPI_RUNTIME, "Open MPI will not cache registrations");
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
