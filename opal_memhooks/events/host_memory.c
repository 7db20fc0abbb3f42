/* The check of a range before it is registered or watched. Not from a hook. */
#include "events/host_memory.h"

#include <errno.h>

#include "events/mapped.h"

int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end)
{
	if (omh_is_mapped(start, end, omh_support() & OMH_SUPPORT_RELEASE))
		return 0;
	return omh_set_error(-EFAULT, "%s: some of [%p, %p) is not mapped", function, (void *)start,
			     (void *)end);
}
