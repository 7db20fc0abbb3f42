/*
 * Open MPI's hook component, which every MPI_Init opens: puts our cache in grdma's place. Without
 * the preload, which guards UCX and libfabric, it also adds our events to those that Open MPI gives
 * them.
 */
#include "ompi.h"

static int hook_open(void)
{
	if (omh_ompi_take_over(false) != 0) {
		omh_ompi_give_up();
		return ABI_NOT_AVAILABLE;
	}
	if (!omh_bridge_has_preload() && omh_ompi_feed_start(OMH_OMPI_HOOK) != 0)
		omh_report_unprotected(OMH_RUNTIME_OPEN_MPI, "Open MPI has only its own hooks",
				       omh_last_error());
	return ABI_SUCCESS;
}

/* Open MPI has loaded all that it will use. A subscriber slows every release, and our cache needs
 * none. */
static void after_init(int argc, char **argv, int requested, int *provided)
{
	(void)argc, (void)argv, (void)requested, (void)provided;
	if (!omh_ompi_has_listeners())
		omh_ompi_feed_stop(OMH_OMPI_HOOK);
}

static int hook_close(void)
{
	omh_ompi_feed_stop(OMH_OMPI_HOOK);
	return ABI_SUCCESS;
}

OMH_BRIDGE_EXPORT struct abi_hook_component mca_hook_omh_component = {
	.base = { OMH_OMPI_COMPONENT("ompi", "hook", 1), .open = hook_open, .close = hook_close },
	.after_init = after_init,
};
