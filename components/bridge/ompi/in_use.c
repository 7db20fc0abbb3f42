/*
 * Says when a program frees a buffer that MPI is still using.
 *
 * grdma ends the job inside the release, for which it counts the uses of each registration. Our
 * hits write nothing shared, so the recent releases are noted here, and a use looks for its own
 * when it ends. A release that covers a whole registration also ends its hits, so one that is found
 * was made during the use. A later release can take its slot, and then nothing is said.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "component.h"
#include "ompi.h"

#define SLOTS 509 /* a prime, since large buffers are aligned alike */

static struct release {
	_Atomic uintptr_t start;
	_Atomic size_t length;
	_Atomic uint64_t number;
} recent[SLOTS];
static _Atomic uint64_t count;

static struct release *slot_of(const void *start)
{
	return &recent[(uint32_t)((uintptr_t)start >> OMH_GRANULE_BITS) % SLOTS];
}

uint64_t omh_ompi_releases(void)
{
	return atomic_load_explicit(&count, memory_order_relaxed);
}

void omh_ompi_note_release(const void *addr, size_t length)
{
	uint64_t number = atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
	struct release *slot = slot_of(addr);

	atomic_store_explicit(&slot->start, (uintptr_t)addr, memory_order_relaxed);
	atomic_store_explicit(&slot->length, length, memory_order_relaxed);
	/* Pairs with the acquire in diagnose(). */
	atomic_store_explicit(&slot->number, number, memory_order_release);
}

__attribute__((noinline)) static void
diagnose(struct release *slot, const struct abi_registration *registration, uint64_t since)
{
	/* Pairs with the release in omh_ompi_note_release(). */
	uint64_t number = atomic_load_explicit(&slot->number, memory_order_acquire);
	size_t length = atomic_load_explicit(&slot->length, memory_order_relaxed);
	uintptr_t start = atomic_load_explicit(&slot->start, memory_order_relaxed);
	size_t last_page = (size_t)(registration->bound + 1 - registration->base - getpagesize());
	char why[160];

	if (number < since || start != (uintptr_t)registration->base || length <= last_page)
		return;
	/* grdma does not watch the first kind, and the second has outlived a call that failed. */
	if ((registration->flags & ABI_CACHE_BYPASS) || omh_ref_check(registration->context) == 0)
		return;
	snprintf(why, sizeof(why),
		 "%zu bytes at %p (complete the transfer, or free the window, before the buffer)",
		 length, (void *)start);
	omh_warn("memory was freed while MPI was using it", why);
}

void omh_ompi_check_use(const struct abi_registration *registration, const uint64_t *since)
{
	struct release *slot = slot_of(registration->base);

	if (atomic_load_explicit(&slot->start, memory_order_relaxed) ==
	    (uintptr_t)registration->base)
		diagnose(slot, registration, *since);
}
