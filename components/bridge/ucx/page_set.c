/* The two-level bitmap of page_set.h. Its user orders an add before the take that must see it. */
#include "page_set.h"

#include <stdlib.h>

#define WORD_PAGES 64
#define LEAF_PAGES ((uintptr_t)1 << 20)
#define PAGES (OMH_PAGE_SET_LEAVES * LEAF_PAGES)

/* The bits of page's word, from page up to last. */
static uint64_t bits_of(uintptr_t page, uintptr_t last)
{
	uint64_t bits = UINT64_MAX << page % WORD_PAGES;

	if (last / WORD_PAGES == page / WORD_PAGES)
		bits &= UINT64_MAX >> (WORD_PAGES - 1 - last % WORD_PAGES);
	return bits;
}

static _Atomic uint64_t *word_of(struct omh_page_set *set, uintptr_t page)
{
	/* Pairs with the exchange in add_leaf(). */
	_Atomic uint64_t *leaf =
		atomic_load_explicit(&set->leaves[page / LEAF_PAGES], memory_order_acquire);

	return leaf ? &leaf[page % LEAF_PAGES / WORD_PAGES] : NULL;
}

static _Atomic uint64_t *add_leaf(struct omh_page_set *set, uintptr_t page)
{
	_Atomic uint64_t *none = NULL, *leaf = calloc(LEAF_PAGES / WORD_PAGES, sizeof(*leaf));

	if (!atomic_compare_exchange_strong(&set->leaves[page / LEAF_PAGES], &none, leaf))
		free(leaf);
	return word_of(set, page);
}

bool omh_page_set_add(struct omh_page_set *set, uintptr_t first, uintptr_t last)
{
	last /= OMH_PAGE_SET_UNIT;
	if (last >= PAGES)
		return false;
	for (uintptr_t page = first / OMH_PAGE_SET_UNIT; page <= last;
	     page = (page | (WORD_PAGES - 1)) + 1) {
		_Atomic uint64_t *word = word_of(set, page);

		if (!word)
			word = add_leaf(set, page);
		if (!word)
			return false;
		atomic_fetch_or_explicit(word, bits_of(page, last), memory_order_relaxed);
	}
	return true;
}

bool omh_page_set_take(struct omh_page_set *set, uintptr_t first, uintptr_t last)
{
	uintptr_t page = first / OMH_PAGE_SET_UNIT;
	bool found = false;

	last /= OMH_PAGE_SET_UNIT;
	while (page <= last && page < PAGES) {
		_Atomic uint64_t *word = word_of(set, page);
		uint64_t bits = bits_of(page, last);

		if (word && (atomic_load_explicit(word, memory_order_relaxed) & bits)) {
			atomic_fetch_and_explicit(word, ~bits, memory_order_relaxed);
			found = true;
		}
		page = (page | (word ? WORD_PAGES - 1 : LEAF_PAGES - 1)) + 1;
	}
	return found;
}
