#include "footprint.h"

#define PAGE_SHIFT 12 /* only a unit: the real page may be larger */
#define GRANULE_PAGES 32
#define ONE_RANGE ((uint64_t)1 << GRANULE_PAGES)

/* The pages that are still to be visited. */
struct walk {
	uintptr_t page, end;
};

static struct walk walk_over(const void *addr, size_t length)
{
	const uintptr_t span = OMH_FOOTPRINT_CELLS * GRANULE_PAGES, start = (uintptr_t)addr;

	if (length >> PAGE_SHIFT >= span || length > UINTPTR_MAX - start)
		return (struct walk){ 0, span };
	return (struct walk){ start >> PAGE_SHIFT,
			      length ? ((start + length - 1) >> PAGE_SHIFT) + 1 : 0 };
}

/* The range's pages in its next granule, or 0 at its end. */
static uint64_t step(struct walk *walk, size_t *cell)
{
	uintptr_t first = walk->page % GRANULE_PAGES, count = GRANULE_PAGES - first;

	if (walk->page >= walk->end)
		return 0;
	if (count > walk->end - walk->page)
		count = walk->end - walk->page;
	*cell = walk->page / GRANULE_PAGES % OMH_FOOTPRINT_CELLS;
	walk->page += count;
	return (((uint64_t)1 << count) - 1) << first;
}

static uint64_t load(const struct omh_footprint *footprint, size_t cell)
{
	return atomic_load_explicit(&footprint->cells[cell], memory_order_relaxed);
}

static void store(struct omh_footprint *footprint, size_t cell, uint64_t value)
{
	atomic_store_explicit(&footprint->cells[cell], value < ONE_RANGE ? 0 : value,
			      memory_order_relaxed);
}

void omh_footprint_add(struct omh_footprint *footprint, const void *addr, size_t length)
{
	struct walk walk = walk_over(addr, length);
	size_t cell;

	for (uint64_t pages; (pages = step(&walk, &cell));)
		store(footprint, cell, (load(footprint, cell) | pages) + ONE_RANGE);
}

void omh_footprint_remove(struct omh_footprint *footprint, const void *addr, size_t length)
{
	struct walk walk = walk_over(addr, length);
	size_t cell;

	while (step(&walk, &cell))
		store(footprint, cell, load(footprint, cell) - ONE_RANGE);
}

bool omh_footprint_may_overlap(const struct omh_footprint *footprint, const void *addr,
			       size_t length)
{
	struct walk walk = walk_over(addr, length);
	size_t cell;

	for (uint64_t pages; (pages = step(&walk, &cell));)
		if (load(footprint, cell) & pages)
			return true;
	return false;
}
