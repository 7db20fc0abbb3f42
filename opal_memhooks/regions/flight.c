/* The table of releases in flight. Hook context, and general registers only. */
#include "regions/flight.h"

#include "base/hints.h"
#include "base/os.h"

#define SLOTS 512u
#define OVERFLOW_TICKET (SLOTS + 1)

/* A flight is one word, so that one compare-and-swap publishes it: from the top, 44 bits of page
 * number, the ownerless bit, and a length in 19 bits, of pages or else of COARSE_PAGES. */
#define START_SHIFT 20
#define OWNERLESS ((uint64_t)1 << 19)
#define COARSE ((uint64_t)1 << 18)
#define ENDLESS (OWNERLESS - 1)
#define COARSE_PAGES ((uint64_t)1 << 10)

/* All sequentially consistent: a release publishes here and then reads the sets, while
 * omh_set_begin() publishes there and then reads this. One of them sees the other. */
static _Atomic uint64_t slots[SLOTS];
static _Atomic unsigned slots_used = 1;
/* Flights that found no slot, owned and ownerless. They overlap everything. */
static _Atomic unsigned overflow[2];

static inline uint64_t pack(uintptr_t start, uintptr_t end, bool ownerless)
{
	const uint64_t first = start >> OMH_GRANULE_BITS;
	uint64_t length = ((end - 1) >> OMH_GRANULE_BITS) - first + 1;

	if (unlikely(length >= COARSE)) {
		length = (length + COARSE_PAGES - 1) / COARSE_PAGES;
		length = length < COARSE ? COARSE | length : ENDLESS;
	}
	return first << START_SHIFT | (ownerless ? OWNERLESS : 0) | length;
}

static bool meets(uint64_t flight, uintptr_t start, uintptr_t end)
{
	const uint64_t first = flight >> START_SHIFT, length = flight & ENDLESS;
	const uint64_t pages = length & COARSE ? (length - COARSE) * COARSE_PAGES : length;

	return first << OMH_GRANULE_BITS < end &&
	       (length == ENDLESS || start >> OMH_GRANULE_BITS < first + pages);
}

static OMH_OUTLINE omh_ticket find_slot(uint64_t flight, bool ownerless)
{
	for (unsigned i = 0; i < SLOTS; i++) {
		unsigned used = atomic_load(&slots_used);
		uint64_t empty = 0;

		while (used <= i && !atomic_compare_exchange_weak(&slots_used, &used, i + 1))
			;
		if (!atomic_load_explicit(&slots[i], memory_order_relaxed) &&
		    atomic_compare_exchange_strong(&slots[i], &empty, flight))
			return i + 1;
	}
	atomic_fetch_add(&overflow[ownerless], 1);
	return OVERFLOW_TICKET;
}

omh_ticket omh_flight_begin(uintptr_t start, uintptr_t end, bool ownerless)
{
	const uint64_t flight = pack(start, end, ownerless);
	uint64_t empty = 0;

	if (likely(atomic_compare_exchange_strong(&slots[0], &empty, flight)))
		return 1;
	return find_slot(flight, ownerless);
}

/* Never below zero: a fork forgets flights, and callers can be wrong. */
static void end_overflow(bool ownerless)
{
	unsigned count = atomic_load(&overflow[ownerless]);

	while (count && !atomic_compare_exchange_weak(&overflow[ownerless], &count, count - 1))
		;
}

void omh_hook_release_end(omh_ticket ticket)
{
	if (ticket == OVERFLOW_TICKET)
		end_overflow(false);
	else if (ticket != OMH_NO_TICKET) /* pairs with omh_flight_overlaps() */
		atomic_store_explicit(&slots[ticket - 1], 0, memory_order_release);
}

void omh_flight_end_ownerless(uintptr_t start, uintptr_t end)
{
	const uint64_t flight = pack(start, end, true);

	/* Against the order of begin, so that ends of equal ranges cannot all pass one by. */
	for (unsigned i = atomic_load(&slots_used); i--;) {
		uint64_t expected = flight;

		if (atomic_load(&slots[i]) == flight &&
		    atomic_compare_exchange_strong(&slots[i], &expected, 0))
			return;
	}
	end_overflow(true);
}

/* A flight overflows only once every slot has been used. */
bool omh_flight_none(void)
{
	return atomic_load(&slots_used) == 1 && !atomic_load(&slots[0]);
}

bool omh_flight_overlaps(uintptr_t start, uintptr_t end)
{
	const unsigned used = atomic_load(&slots_used);

	for (unsigned i = 0; i < used; i++) {
		const uint64_t flight = atomic_load(&slots[i]);

		if (flight && meets(flight, start, end))
			return true;
	}
	if (!atomic_load(&overflow[false]) && !atomic_load(&overflow[true]))
		return false;
	omh_warn("nothing new is cached while over 512 releases are unfinished",
		 "a longjmp out of a memory call leaves one unfinished for good");
	return true;
}

/* An ownerless flight may be the forking thread's, so it stays. */
void omh_flight_forked(void)
{
	for (unsigned i = atomic_load(&slots_used); i--;)
		if (!(atomic_load(&slots[i]) & OWNERLESS))
			atomic_store(&slots[i], 0);
	atomic_store(&overflow[false], 0);
}
