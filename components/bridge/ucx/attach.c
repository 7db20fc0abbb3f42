/* libopal_memhooks_ucx: the public names. The work is done once a process, in the bridge library.
 */
#include "opal_memhooks_ucx.h"

#include "ucx.h"

int omh_ucx_attach(void)
{
	return omh_bridge_ucx_attach();
}

int omh_ucx_detach(void)
{
	return omh_bridge_ucx_detach();
}
