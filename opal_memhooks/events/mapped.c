/*
 * Two ranges that are known to be readable and private, which spare most misses a system call.
 * Hooks write them, so this takes no lock and uses general registers only.
 */
#include "events/mapped.h"

#include "base/hints.h"
#include "regions/flight.h"

/* A hint is one word, so that it cannot be read torn: a page number above a count of pages. With a
 * count of zero, the upper part names a thread that is asking the kernel. */
#define COUNT_BITS 20
#define COUNT_MASK (((uint64_t)1 << COUNT_BITS) - 1)
/* With its top bit, the count is of 2 MiB, rounded down. */
#define COARSE ((uint64_t)1 << (COUNT_BITS - 1))
#define COARSE_BITS 21
#define LENGTH_MAX ((COARSE - 1) << COARSE_BITS)

/* The last readable mmap, and the mappings around the last miss that had to ask. */
static _Atomic uint64_t newest, asked;
static _Atomic uint64_t files;

static uint64_t pack(uintptr_t start, size_t length)
{
	if (start >= OMH_ADDRESS_LIMIT)
		return 0;
	length = length < LENGTH_MAX ? length : LENGTH_MAX;
	return start >> OMH_GRANULE_BITS << COUNT_BITS |
	       (length >> OMH_GRANULE_BITS < COARSE ? length >> OMH_GRANULE_BITS
						    : COARSE | length >> COARSE_BITS);
}

static uintptr_t start_of(uint64_t hint)
{
	return hint >> COUNT_BITS << OMH_GRANULE_BITS;
}

static uintptr_t end_of(uint64_t hint)
{
	return start_of(hint) + (unlikely(hint & COARSE) ? (hint & (COARSE - 1)) << COARSE_BITS
							 : (hint & COUNT_MASK) << OMH_GRANULE_BITS);
}

static inline bool covers(const _Atomic uint64_t *hint, uintptr_t start, uintptr_t end)
{
	const uint64_t word = atomic_load_explicit(hint, memory_order_relaxed);

	return start_of(word) <= start && end <= end_of(word);
}

static inline void forget(_Atomic uint64_t *hint, uintptr_t start, uintptr_t end)
{
	/* Pairs with the store in omh_mapped_inspect(). */
	const uint64_t word = atomic_load(hint);

	if (word && (!(word & COUNT_MASK) || (start < end_of(word) && end > start_of(word))))
		atomic_store_explicit(hint, 0, memory_order_relaxed);
}

void omh_mapped_forget(uintptr_t start, uintptr_t end)
{
	forget(&newest, start, end);
	forget(&asked, start, end);
	/* All of memory goes when hooks have been off or in doubt. */
	if (end - start >= OMH_ADDRESS_LIMIT)
		omh_hook_file_mapped();
}

void omh_hook_mapped(uintptr_t start, size_t length)
{
	atomic_store_explicit(&newest, pack(start, omh_page_up(length)), memory_order_relaxed);
}

void omh_hook_file_mapped(void)
{
	atomic_fetch_add_explicit(&files, 1, memory_order_relaxed);
}

uint64_t omh_mapped_files(void)
{
	return atomic_load_explicit(&files, memory_order_relaxed);
}

bool omh_mapped_is_known(uintptr_t start, uintptr_t end)
{
	return covers(&newest, start, end) || covers(&asked, start, end);
}

/*
 * A release that overtook the answer would leave a hint over addresses that a GPU may take next.
 * So the hint is claimed first: a later release wipes the claim, and an earlier one is in flight.
 */
enum omh_pages omh_mapped_inspect(uintptr_t start, uintptr_t end)
{
	static _Atomic uint64_t claims;
	uintptr_t low = start, high = end;

	if (omh_mapped_is_known(start, end))
		return OMH_PAGES_READABLE;
	uint64_t claim = (atomic_fetch_add(&claims, 1) + 1) << COUNT_BITS;

	/* Pairs with forget(). */
	atomic_store(&asked, claim);
	const bool is_quiet = !omh_flight_overlaps(0, OMH_ADDRESS_LIMIT);
	const enum omh_pages pages = omh_os_inspect(&low, &high);

	/* Of a vast mapping, keep the part around the range. */
	if (high - low > LENGTH_MAX && start - low > LENGTH_MAX / 2)
		low = omh_page_down(start - LENGTH_MAX / 2);
	atomic_compare_exchange_strong(
		&asked, &claim,
		is_quiet && pages == OMH_PAGES_READABLE ? pack(low, high - low) : 0);
	return pages;
}
