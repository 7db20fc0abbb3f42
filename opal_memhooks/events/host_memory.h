/* Whether a range is memory that a host cache or a watcher can keep. Not from a hook. */
#ifndef OMH_HOST_MEMORY_H
#define OMH_HOST_MEMORY_H

#include "events/framework.h"
#include "events/mapped.h"
#include "regions/bypassed.h"
#include "regions/witness.h"

enum omh_memory {
	OMH_MEMORY_PRIVATE,
	OMH_MEMORY_SHARED,  /* it can be kept with a witness */
	OMH_MEMORY_FILE,    /* it must be served uncached, */
	OMH_MEMORY_FOREIGN, /* and so must this, which is not plain host memory */
};

/*
 * An omh_memory, or -EFAULT if some of the range is not mapped. Give the bytes that were asked for,
 * not whole pages: a GPU runtime packs small blocks into a page, and knows only those. It may call
 * such a runtime, so hold no lock.
 */
int omh_host_memory_check(const char *function, uintptr_t start, uintptr_t end);

/* Whether check would say private, with nothing to count and no need to ask the kernel. */
static inline bool omh_host_memory_is_known_private(uintptr_t start, uintptr_t end)
{
	return omh_support() & OMH_SUPPORT_RELEASE &&
	       !atomic_load_explicit(&omh_bypassed, memory_order_relaxed) &&
	       omh_mapped_is_known(start, end) && !omh_runtimes_own(start, end, omh_mapped_files());
}

/* Of a pending region, with no lock held: whether its hits can be proved fresh. */
static inline bool omh_host_memory_admit(const struct omh_region *region, enum omh_memory memory)
{
	return omh_components_admit(omh_region_base(region), omh_region_length(region),
				    memory != OMH_MEMORY_PRIVATE) &&
	       (memory == OMH_MEMORY_PRIVATE || omh_witness_open(region));
}

void omh_ask_witness(struct omh_region *region, uintptr_t start, size_t length);

/* For a use of these bytes of a held region: whether it is live, once any witness has been asked.
 */
static inline bool omh_is_proved(struct omh_region *region, uintptr_t start, size_t length)
{
	if (omh_has_witness(region))
		omh_ask_witness(region, start, length);
	return omh_is_live(omh_ref_of(region));
}

/* Counts a use that was not kept because they cannot, and gives the reason. */
const char *omh_count_unproven(enum omh_memory memory);
void omh_read_unproven(struct omh_totals *totals);

#endif
