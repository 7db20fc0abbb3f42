/* See witness.h. */
#include "regions/witness.h"

#include "base/os.h"

static _Atomic uintptr_t *witness_of(const struct omh_region *region)
{
	return &atomic_load(&omh_slab_of(region)->witnesses)[region->slot];
}

bool omh_witness_open(const struct omh_region *region)
{
	_Atomic(_Atomic uintptr_t *) *const all = &omh_slab_of(region)->witnesses;
	_Atomic uintptr_t *none = NULL;

	/* Another set may have a region of the same slab. */
	if (!atomic_load(all))
		atomic_compare_exchange_strong(all, &none,
					       omh_arena_take(OMH_SLAB_REGIONS * sizeof(*none)));
	if (!atomic_load(all))
		return false;
	atomic_store(witness_of(region),
		     omh_os_witness_open(omh_region_start(region), omh_region_length(region)));
	return omh_has_witness(region);
}

void omh_witness_close(const struct omh_region *region)
{
	const uintptr_t witness = atomic_exchange(witness_of(region), 0);

	if (witness)
		omh_os_witness_close(witness, omh_region_length(region));
}

/* A witness that is dropped meanwhile may give either answer, but its region is invalid by then. */
bool omh_witness_is_whole(const struct omh_region *region, uintptr_t start, size_t length,
			  bool may_be_remapped)
{
	const uintptr_t witness = atomic_load(witness_of(region));

	return !witness || omh_os_witness_is_whole(witness + (start - omh_region_start(region)),
						   length, may_be_remapped ? start : 0);
}
