/* libopal_memhooks_libfabric: the public names. The work is done once a process, in the bridge
 * library. */
#include "opal_memhooks_libfabric.h"

#include "libfabric.h"

int omh_libfabric_attach(void)
{
	return omh_bridge_libfabric_attach();
}

int omh_libfabric_detach(void)
{
	return omh_bridge_libfabric_detach();
}
