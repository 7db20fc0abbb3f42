/* Open MPI's rcache component: serves each request for grdma from our cache. */
#include "ompi.h"

static int rcache_open(void)
{
	if (omh_ompi_take_over(true) == 0)
		return ABI_SUCCESS;
	omh_ompi_give_up();
	return ABI_NOT_AVAILABLE;
}

/* No transport asks for it by our name. */
static struct abi_rcache *decline(struct abi_transport *transport)
{
	(void)transport;
	return NULL;
}

OMH_BRIDGE_EXPORT struct abi_rcache_component mca_rcache_omh_component = {
	.base = { OMH_OMPI_COMPONENT("opal", "rcache", 3), .open = rcache_open },
	.create = decline,
};
