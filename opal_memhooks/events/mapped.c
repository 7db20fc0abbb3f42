#include "events/mapped.h"

#include "base/os.h"
#include "regions/flight.h"

/* A range is one word, so that it cannot be read torn: a page number above a count of pages. */
#define COUNT_BITS 20
#define LENGTH_MAX ((((uintptr_t)1 << COUNT_BITS) - 1) << OMH_GRANULE_BITS)

#define GAP_PER_MISS ((size_t)256 << 10)

/* The last mmap, and the widest range that misses have found to have no hole. */
static _Atomic uint64_t newest, widest;

struct range {
	uintptr_t start, end;
};

static struct range recall(const _Atomic uint64_t *hint)
{
	const uint64_t word = atomic_load_explicit(hint, memory_order_relaxed);
	const uintptr_t start = word >> COUNT_BITS << OMH_GRANULE_BITS;

	return (struct range){ start, start + (word << OMH_GRANULE_BITS & LENGTH_MAX) };
}

static void remember(_Atomic uint64_t *hint, uintptr_t start, size_t length)
{
	if (start < OMH_ADDRESS_LIMIT && length <= LENGTH_MAX)
		atomic_store_explicit(
			hint, start >> OMH_GRANULE_BITS << COUNT_BITS | length >> OMH_GRANULE_BITS,
			memory_order_relaxed);
}

void omh_hook_mapped(uintptr_t start, size_t length)
{
	remember(&newest, start, omh_page_up(length));
}

void omh_mapped_forget(uintptr_t start, uintptr_t end)
{
	const struct range a = recall(&newest), b = recall(&widest);

	if (start < a.end && end > a.start)
		remember(&newest, 0, 0);
	if (start < b.end && end > b.start)
		remember(&widest, 0, 0);
}

/* The kernel walks each mapping in a gap, so gaps are paid for by the misses that need a call. */
static bool can_afford(size_t gap)
{
	static _Atomic size_t savings;
	const size_t saved = atomic_load_explicit(&savings, memory_order_relaxed) + GAP_PER_MISS;
	const size_t left = gap <= saved ? saved - gap : saved;

	atomic_store_explicit(&savings, left < LENGTH_MAX ? left : LENGTH_MAX,
			      memory_order_relaxed);
	return gap <= saved;
}

/* The part of wanted that is not in known. */
static struct range beyond(struct range known, struct range wanted)
{
	return (struct range){ wanted.start < known.start ? wanted.start : known.end,
			       wanted.end > known.end ? wanted.end : known.start };
}

static bool widen(struct range known, struct range wanted)
{
	const struct range gap = beyond(known, wanted);

	if (!omh_os_is_mapped(gap.start, gap.end - gap.start))
		return false;
	remember(&widest, wanted.start, wanted.end - wanted.start);
	return true;
}

bool omh_is_mapped(uintptr_t start, uintptr_t end, bool trust_hints)
{
	const struct range last = recall(&newest), known = recall(&widest);
	const struct range hull = { known.start < start ? known.start : start,
				    known.end > end ? known.end : end };
	const struct range gap = beyond(known, hull);
	bool start_afresh = true;

	if (trust_hints) {
		if ((last.start <= start && end <= last.end) ||
		    (known.start <= start && end <= known.end))
			return true;
		if (known.end && hull.end - hull.start <= LENGTH_MAX) {
			/* Buffers often come in rising order, so look a little ahead. */
			const bool rising = end > known.end && start <= known.end + GAP_PER_MISS &&
					    end < OMH_ADDRESS_LIMIT;

			start_afresh = can_afford(gap.end - gap.start);
			if (start_afresh &&
			    widen(known, (struct range){ hull.start,
							 hull.end + (rising ? GAP_PER_MISS : 0) }))
				return true;
		}
	}
	if (!omh_os_is_mapped(start, end - start))
		return false;
	if (start_afresh)
		remember(&widest, start, end - start);
	return true;
}
