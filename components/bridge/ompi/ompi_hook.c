/* Open MPI's hook component: in every MPI_Init, adds our events to those of its own patcher. */
#include <ompi/mca/hook/hook.h>
#include <opal/constants.h>

#include "ompi.h"

static int hook_open(void)
{
	if (omh_ompi_start("ompi-hook") == 0)
		return OPAL_SUCCESS;
	omh_bridge_give_up("ompi-hook", "Open MPI", "Open MPI has only its own hooks");
	return OPAL_ERR_NOT_AVAILABLE;
}

static int hook_close(void)
{
	omh_ompi_stop();
	return OPAL_SUCCESS;
}

ompi_hook_base_component_t mca_hook_omh_component = {
	.hookm_version = {
		OMPI_HOOK_BASE_VERSION_1_0_0,
		OMH_OMPI_COMPONENT,
		.mca_open_component = hook_open,
		.mca_close_component = hook_close,
	},
};
