/*
 * Two bits for each page: whether its first byte is owned, and whether its last is. An allocation
 * of a page or more holds one of the two in every page that it touches, and no two allocations
 * hold the same byte, so neighbours in one page need no count and no lock.
 */
#include "owned.h"

#include <stdatomic.h>
#include <unistd.h>

#define ADDRESS_LIMIT ((uintptr_t)1 << 48)
#define LEAF_BITS ((uint64_t)1 << 19) /* 1 GiB of 4 KiB pages */
#define LEAF_WORDS (LEAF_BITS / 64)
#define LEAVES 256
#define FIRST_BYTES 0x5555555555555555u

/* Static, because a mapping of ours could land in a hole that the program means to fill. */
static _Atomic uint64_t leaves[LEAVES][LEAF_WORDS];
static _Atomic unsigned leaves_used;
static _Atomic uint16_t leaf_numbers[ADDRESS_LIMIT / 4096 * 2 / LEAF_BITS]; /* from 1 */

/* How many first and last bytes lie below the address. */
static uint64_t bits_below(uintptr_t address)
{
	const size_t page = (size_t)getpagesize();

	if (address > ADDRESS_LIMIT)
		address = ADDRESS_LIMIT;
	return (address >> __builtin_ctzl(page)) * 2 + !!(address & (page - 1));
}

static _Atomic uint64_t *find_word(uint64_t bit)
{
	const uint16_t number = leaf_numbers[bit / LEAF_BITS];

	return number ? &leaves[number - 1][bit / 64 % LEAF_WORDS] : NULL;
}

static _Atomic uint64_t *make_word(uint64_t bit)
{
	uint16_t none = 0;
	unsigned number;

	if (!leaf_numbers[bit / LEAF_BITS] && leaves_used < LEAVES &&
	    (number = ++leaves_used) <= LEAVES)
		atomic_compare_exchange_strong(&leaf_numbers[bit / LEAF_BITS], &none,
					       (uint16_t)number);
	return find_word(bit);
}

/* The part of [bit, end) that is in bit's word. */
static uint64_t mask_of(uint64_t bit, uint64_t end)
{
	const uint64_t mask = UINT64_MAX << bit % 64;

	return end / 64 == bit / 64 ? mask & ~(UINT64_MAX << end % 64) : mask;
}

void omh_owned_add(uintptr_t start, size_t length)
{
	const uint64_t end = bits_below(start + length);
	uint64_t bit = bits_below(start);

	/* One vast reservation must not take every leaf. */
	if (end - bit > LEAVES / 2 * LEAF_BITS)
		return;
	for (; bit < end; bit = (bit | 63) + 1) {
		_Atomic uint64_t *word = make_word(bit);
		const uint64_t mask = mask_of(bit, end);

		if (!word)
			return;
		if (mask == UINT64_MAX)
			atomic_store_explicit(word, mask, memory_order_relaxed);
		else
			*word |= mask;
	}
}

/* Sequentially consistent: of two neighbours that go at once, one sees their page unowned. */
bool omh_owned_remove(uintptr_t start, size_t length)
{
	const uint64_t end = bits_below(start + length);
	bool was_owned = false;

	for (uint64_t bit = bits_below(start); bit < end; bit = (bit | 63) + 1) {
		_Atomic uint64_t *word = find_word(bit);
		const uint64_t mask = mask_of(bit, end);

		if (!word) {
			bit |= LEAF_BITS - 1;
		} else if (*word & mask) {
			*word &= ~mask;
			was_owned = true;
		}
	}
	return was_owned;
}

bool omh_owned_covers(uintptr_t start, size_t length)
{
	const uintptr_t last_byte = (uintptr_t)getpagesize() - 1;
	const uint64_t end = bits_below((start + length + last_byte) & ~last_byte);

	if (start >= ADDRESS_LIMIT || length > ADDRESS_LIMIT - start)
		return false;
	for (uint64_t bit = bits_below(start & ~last_byte); bit < end; bit = (bit | 63) + 1) {
		const _Atomic uint64_t *word = find_word(bit);
		const uint64_t bits = word ? *word : 0;

		if (mask_of(bit, end) & FIRST_BYTES & ~(bits | bits >> 1))
			return false;
	}
	return true;
}
