/*
 * The check of a range before it is registered or watched. Not from a hook.
 *
 * A GPU's driver frees its memory with no call that a hook sees. Most such memory is an unreadable
 * reservation to the processor, and only the runtime can tell the rest.
 */
#include "events/host_memory.h"

#include <errno.h>

#include "events/dispatcher.h"

enum {
	NO_SUPPORT = OMH_MEMORY_FOREIGN,
	REASONS
};
static _Atomic uint64_t unproven[REASONS];
static const char *const reasons[REASONS] = {
	[OMH_MEMORY_PRIVATE] = "releases of that memory cannot be watched",
	[OMH_MEMORY_SHARED] = "another process could take the pages of that shared memory unseen",
	[OMH_MEMORY_FILE] =
		"the pages of a mapped file or a System V segment can be replaced unseen",
	[NO_SUPPORT] = "releases cannot all be seen in this process",
};

int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end)
{
	const uintptr_t low = omh_page_down(start), high = omh_page_up(end);
	const bool has_hooks = omh_support() & OMH_SUPPORT_RELEASE;

	if (atomic_load_explicit(&omh_bypassed, memory_order_relaxed))
		omh_bypassed_count(omh_untagged(start), omh_untagged_end(start, end - start));
	if (!has_hooks) {
		if (omh_os_is_mapped(low, high - low))
			return OMH_MEMORY_PRIVATE;
		/* Some GPUs' addresses are not mapped at all, and no hook has told of libraries. */
		omh_hook_file_mapped();
	}
	if (omh_runtimes_own(start, end, omh_mapped_files()))
		return OMH_MEMORY_FOREIGN;
	switch (has_hooks ? omh_mapped_inspect(low, high) : OMH_PAGES_MISSING) {
	case OMH_PAGES_READABLE:
		return OMH_MEMORY_PRIVATE;
	case OMH_PAGES_SHARED:
		return OMH_MEMORY_SHARED;
	case OMH_PAGES_FILE:
		return OMH_MEMORY_FILE;
	case OMH_PAGES_UNREADABLE:
		return OMH_MEMORY_FOREIGN;
	case OMH_PAGES_MISSING:
		break;
	}
	return omh_set_error(-EFAULT, "%s: some of [%p, %p) is not mapped", function, (void *)low,
			     (void *)high);
}

void omh_ask_witness(struct omh_region *region, uintptr_t start, size_t length)
{
	static const struct omh_release loss = { .flags = OMH_EVENT_LATE | OMH_HOOK_BYPASS,
						 .tell = omh_trace_invalidation };
	const bool may_be_remapped = omh_hook_is_blind() || atomic_load(&omh_settling);

	if (omh_witness_is_whole(region, start, length, may_be_remapped) ||
	    !omh_is_live(omh_ref_of(region)))
		return;
	omh_mark(region, &loss);
	omh_hook_tell(NULL, omh_region_start(region), omh_region_length(region),
		      OMH_EVENT_LATE | OMH_EVENT_PRECAUTION);
}

const char *omh_count_unproven(enum omh_memory memory)
{
	const unsigned reason = omh_support() & OMH_SUPPORT_RELEASE ? memory : NO_SUPPORT;

	atomic_fetch_add_explicit(&unproven[reason], 1, memory_order_relaxed);
	return reasons[reason];
}

void omh_read_unproven(struct omh_totals *totals)
{
	uint64_t most = 0;

	totals->unproven_uses = 0;
	totals->unproven_reason = "";
	for (unsigned reason = 0; reason < REASONS; reason++) {
		const uint64_t count = atomic_load(&unproven[reason]);

		totals->unproven_uses += count;
		if (count > most) {
			most = count;
			totals->unproven_reason = reasons[reason];
		}
	}
}
