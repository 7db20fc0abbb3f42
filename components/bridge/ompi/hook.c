/* Open MPI's hook component: in every MPI_Init, adds our events to those of its own patcher. */
#include "ompi.h"

#define BRIDGE "ompi-hook"

static int hook_open(void)
{
	if (omh_ompi_take_over(false) == 0 && omh_ompi_feed_start(BRIDGE) == 0)
		return ABI_SUCCESS;
	omh_bridge_give_up(BRIDGE, OMH_OMPI_RUNTIME, "Open MPI has only its own hooks");
	return ABI_NOT_AVAILABLE;
}

/* Open MPI has loaded all that it will use. A subscriber slows every release, and our cache needs
 * none. */
static void after_init(int argc, char **argv, int requested, int *provided)
{
	(void)argc, (void)argv, (void)requested, (void)provided;
	if (!omh_ompi_has_listeners())
		omh_ompi_feed_stop();
}

static int hook_close(void)
{
	omh_ompi_feed_stop();
	return ABI_SUCCESS;
}

OMH_BRIDGE_EXPORT struct abi_hook_component mca_hook_omh_component = {
	.base = { OMH_OMPI_COMPONENT("ompi", "hook", 1), .open = hook_open, .close = hook_close },
	.after_init = after_init,
};
