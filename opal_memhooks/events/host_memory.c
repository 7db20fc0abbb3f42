/*
 * The check of a range before it is registered or watched. Not from a hook.
 *
 * A GPU's driver frees its memory with no call that a hook sees. Most such memory is an unreadable
 * reservation to the processor, and only the runtime can tell the rest.
 */
#include "events/host_memory.h"

#include <errno.h>

#include "events/mapped.h"

int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end)
{
	const uintptr_t low = omh_page_down(start), high = omh_page_up(end);
	const bool has_hooks = omh_support() & OMH_SUPPORT_RELEASE;

	if (!has_hooks) {
		if (omh_os_is_mapped(low, high - low))
			return 0;
		/* Some GPUs' addresses are not mapped at all, and no hook has told of libraries. */
		omh_hook_file_mapped();
	}
	if (omh_runtimes_own(start, end, omh_mapped_files()))
		return OMH_NOT_HOST_MEMORY;
	if (has_hooks) {
		const enum omh_pages pages = omh_mapped_inspect(low, high);

		if (pages != OMH_PAGES_MISSING)
			return pages == OMH_PAGES_READABLE ? 0 : OMH_NOT_HOST_MEMORY;
	}
	return omh_set_error(-EFAULT, "%s: some of [%p, %p) is not mapped", function, (void *)low,
			     (void *)high);
}
