/* A set of ranges that errs only by holding too much. Lock-free. Hook context, general registers.
 */
#include "private.h"

/* A span is one word, so that one compare-and-swap changes it: its first granule, above a length in
 * granules or else in units of COARSE_GRANULES. An empty slot is zero. */
#define LENGTH_BITS 20
#define ENDLESS (((uint64_t)1 << LENGTH_BITS) - 1)
#define COARSE ((uint64_t)1 << (LENGTH_BITS - 1))
#define COARSE_GRANULES ((uint64_t)1 << 10)
#define GRANULE ((uintptr_t)1 << OMH_GRANULE_BITS)

/* Rounds outwards. */
static uint64_t pack(uintptr_t start, uintptr_t end)
{
	const uint64_t first = start / GRANULE;
	uint64_t length = (end - 1) / GRANULE - first + 1;

	if (length >= COARSE) {
		length = (length + COARSE_GRANULES - 1) / COARSE_GRANULES;
		length = length < COARSE ? COARSE | length : ENDLESS;
	}
	return first << LENGTH_BITS | length;
}

static uintptr_t start_of(uint64_t span)
{
	return (span >> LENGTH_BITS) * GRANULE;
}

static uintptr_t end_of(uint64_t span)
{
	const uint64_t length = span & ENDLESS;

	if (length == ENDLESS)
		return UINTPTR_MAX;
	return start_of(span) +
	       (length & COARSE ? (length - COARSE) * COARSE_GRANULES : length) * GRANULE;
}

static bool meets(uint64_t span, uintptr_t start, uintptr_t end)
{
	return start < end_of(span) && end > start_of(span);
}

static bool take_empty_slot(struct omh_spans *spans, uint64_t span)
{
	for (unsigned i = 0; i < OMH_SPANS; i++) {
		unsigned used = atomic_load(&spans->used);
		uint64_t empty = 0;

		while (used <= i && !atomic_compare_exchange_weak(&spans->used, &used, i + 1))
			;
		if (!atomic_load(&spans->slots[i]) &&
		    atomic_compare_exchange_strong(&spans->slots[i], &empty, span))
			return true;
	}
	return false;
}

/* A full set widens its nearest span. */
void omh_spans_add(struct omh_spans *spans, uintptr_t start, uintptr_t end)
{
	while (start < end) {
		uintptr_t least = UINTPTR_MAX;
		uint64_t nearest = 0;
		unsigned place = 0;

		for (unsigned i = atomic_load(&spans->used); least && i--;) {
			const uint64_t span = atomic_load(&spans->slots[i]);
			const uintptr_t gap = start > end_of(span)   ? start - end_of(span)
					      : start_of(span) > end ? start_of(span) - end
								     : 0;

			if (span && gap < least) {
				least = gap;
				nearest = span;
				place = i;
			}
		}
		if (least && take_empty_slot(spans, pack(start, end)))
			return;
		if (nearest && atomic_compare_exchange_strong(
				       &spans->slots[place], &nearest,
				       pack(start < start_of(nearest) ? start : start_of(nearest),
					    end > end_of(nearest) ? end : end_of(nearest))))
			return;
	}
}

/* A span stays as it is if another thread changes it meanwhile, or there is no slot for its tail.
 */
void omh_spans_remove(struct omh_spans *spans, uintptr_t start, uintptr_t end)
{
	for (unsigned i = atomic_load(&spans->used); i--;) {
		uint64_t span = atomic_load(&spans->slots[i]), head, tail;

		if (!meets(span, start, end))
			continue;
		head = start_of(span) < start ? pack(start_of(span), start) : 0;
		tail = end < end_of(span) ? pack(end, end_of(span)) : 0;
		if (head && tail) {
			if (!take_empty_slot(spans, tail))
				continue;
			/* Pairs with omh_spans_overlap(), which may have passed the tail's slot. */
			atomic_fetch_add(&spans->splits, 1);
		}
		atomic_compare_exchange_strong(&spans->slots[i], &span, head ? head : tail);
	}
}

bool omh_spans_overlap(const struct omh_spans *spans, uintptr_t start, uintptr_t end)
{
	unsigned splits;

	do {
		splits = atomic_load(&spans->splits);
		for (unsigned i = atomic_load(&spans->used); i--;)
			if (meets(atomic_load(&spans->slots[i]), start, end))
				return true;
	} while (splits != atomic_load(&spans->splits));
	return false;
}

void omh_spans_clear(struct omh_spans *spans)
{
	for (unsigned i = atomic_load(&spans->used); i--;)
		atomic_store(&spans->slots[i], 0);
}
