/* See bypassed.h. */
#include "regions/bypassed.h"

#define SLOTS 64
/* A slot is one word: a region's first granule, above as many of its granules as fit. */
#define COUNT_BITS 20
#define COUNT_MAX (((uint64_t)1 << COUNT_BITS) - 1)

_Atomic uint64_t omh_bypassed, omh_stale_prevented;
static _Atomic uint64_t slots[SLOTS];

void omh_bypassed_add(uintptr_t start, size_t length)
{
	static _Atomic unsigned next;
	const unsigned slot = atomic_fetch_add(&next, 1) % SLOTS;
	const uint64_t count = length >> OMH_GRANULE_BITS;

	atomic_store(&slots[slot], start >> OMH_GRANULE_BITS << COUNT_BITS |
					   (count < COUNT_MAX ? count : COUNT_MAX));
	atomic_fetch_or(&omh_bypassed, (uint64_t)1 << slot);
}

/* Forgets those that overlap the range, and gives whether one of them covered it. */
static bool take(uintptr_t start, uintptr_t end)
{
	bool covered = false;

	for (uint64_t bits = atomic_load(&omh_bypassed); bits; bits &= bits - 1) {
		const uint64_t word = atomic_load(&slots[__builtin_ctzll(bits)]),
			       bit = bits & -bits;
		const uintptr_t low = word >> COUNT_BITS << OMH_GRANULE_BITS;
		const uintptr_t high = low + ((word & COUNT_MAX) << OMH_GRANULE_BITS);

		if (start < high && end > low && atomic_fetch_and(&omh_bypassed, ~bit) & bit)
			covered |= start >= low && end <= high;
	}
	return covered;
}

void omh_bypassed_forget(uintptr_t start, uintptr_t end)
{
	take(start, end);
}

void omh_bypassed_count(uintptr_t start, uintptr_t end)
{
	if (take(start, end))
		atomic_fetch_add(&omh_stale_prevented, 1);
}
