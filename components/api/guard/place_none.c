/* Placement in a build without hwloc. */
#include "place.h"

#include <errno.h>

int omh_place(void *start, size_t length, const struct omh_guard_attr *attr)
{
	(void)start, (void)length, (void)attr;
	return omh_set_error(-ENOTSUP, "cannot place a buffer: this build has no hwloc (install "
				       "hwloc 2.1 or later, and configure again)");
}
