/* The notes of in_use.h, and their judgement. */
#include "in_use.h"

#include <stdio.h>
#include <unistd.h>

#include "private.h"

struct omh_noted_release omh_noted_releases[1 << OMH_RELEASE_SLOT_BITS];
static _Atomic uint64_t count;

uint64_t omh_noted_count(void)
{
	return atomic_load_explicit(&count, memory_order_relaxed);
}

void omh_note_release(const void *addr, size_t length)
{
	uint64_t number = atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
	struct omh_noted_release *slot = omh_release_slot(addr);

	atomic_store_explicit(&slot->start, (uintptr_t)addr, memory_order_relaxed);
	atomic_store_explicit(&slot->length, length, memory_order_relaxed);
	/* Pairs with the acquire in omh_diagnose_use(). */
	atomic_store_explicit(&slot->number, number, memory_order_release);
}

void omh_diagnose_use(const struct abi_registration *registration, uint64_t since)
{
	struct omh_noted_release *slot = omh_release_slot(registration->base);
	/* Pairs with the release in omh_note_release(). */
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
