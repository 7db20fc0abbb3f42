/*
 * Regions by address: a 64-way radix tree with one writer and lock-free readers. It branches only
 * where it must to tell regions apart, so its cost follows their number and not their size.
 *
 * A region's key is its pages but the last (or its only page), and keys never overlap. So two
 * buffers that share a page can both be cached, without merging.
 */
#ifndef OMH_INDEX_H
#define OMH_INDEX_H

#include "regions/region.h"

#define OMH_INDEX_FANOUT 64

/* An entry is 0, the ref of the only region in its range, or a node with its shift in the low six
 * bits. No shift has all of its low five bits clear, as a ref has. */
#define OMH_INDEX_SHIFT_MASK ((uintptr_t)63)
#define OMH_INDEX_NODE_MASK ((uintptr_t)31)

struct omh_index {
	_Atomic uintptr_t root;
	uint64_t tag; /* unique, and above every address in granules */
};

struct omh_node {
	alignas(OMH_CACHE_LINE) _Atomic uintptr_t entries[OMH_INDEX_FANOUT];
	_Atomic uintptr_t base;
	_Atomic uint64_t used;	  /* a bit for each entry */
	_Atomic uint64_t version; /* grows when the node is freed */
	_Atomic uint64_t swept;	  /* the epoch in which all below it was found invalid */
};

/* A guess, which the caller checks. With the writer's lock held it misses no key. */
static inline struct omh_ref *omh_index_guess(const struct omh_index *index, uintptr_t address)
{
	/* These pair with the release in store() in index.c. */
	uintptr_t entry = atomic_load_explicit(&index->root, memory_order_acquire);

	while (entry & OMH_INDEX_NODE_MASK) {
		const uintptr_t shift = entry & OMH_INDEX_SHIFT_MASK;
		const struct omh_node *node = (const struct omh_node *)(entry - shift);

		entry = atomic_load_explicit(&node->entries[(address >> shift) % OMH_INDEX_FANOUT],
					     memory_order_acquire);
	}
	return (struct omh_ref *)entry;
}

/*
 * Hook context. Shows the visitor every region whose key meets [first, last] and stays in the index
 * meanwhile, and perhaps others. The visitor says whether the region is now invalid. A node with
 * only such regions is passed by for the rest of the epoch, so a release does not pay again for
 * what earlier ones left. The writer makes the epoch odd from before an insertion until the region
 * is live, and then even.
 */
typedef bool omh_visitor(struct omh_region *region, const void *context);
void omh_index_sweep_below(const struct omh_index *index, const _Atomic uint64_t *epoch,
			   uintptr_t first, uintptr_t last, omh_visitor *visitor,
			   const void *context);

static OMH_INLINE void omh_index_sweep(const struct omh_index *index, const _Atomic uint64_t *epoch,
				       uintptr_t first, uintptr_t last, omh_visitor *visitor,
				       const void *context)
{
	/* Pairs with the release in store() in index.c. */
	const uintptr_t root = atomic_load_explicit(&index->root, memory_order_acquire);

	if (root & OMH_INDEX_NODE_MASK)
		omh_index_sweep_below(index, epoch, first, last, visitor, context);
	else if (root)
		visitor(omh_region_of((const struct omh_ref *)root), context);
}

static inline uintptr_t omh_key_last(uintptr_t start, uintptr_t end)
{
	return (end - start > omh_page_size ? end - omh_page_size : end) - 1;
}

/* The rest is for the writer. */

/* The lowest region whose key meets [*first, last], or NULL. Moves *first past it. */
struct omh_region *omh_index_next(const struct omh_index *index, uintptr_t *first, uintptr_t last);
/* Whether there is such a region. */
bool omh_index_has_any(const struct omh_index *index, uintptr_t first, uintptr_t last);

/* For the next two: in an index that is not empty, and from one that has a node. */
bool omh_index_insert_below(struct omh_index *index, struct omh_region *region,
			    struct omh_pool *nodes);
void omh_index_remove_below(struct omh_index *index, const struct omh_region *region,
			    struct omh_pool *nodes);

/* The key must be free. False, and nothing changes, when there is no memory. */
static inline bool omh_index_insert(struct omh_index *index, struct omh_region *region,
				    struct omh_pool *nodes)
{
	if (atomic_load_explicit(&index->root, memory_order_relaxed))
		return omh_index_insert_below(index, region, nodes);
	/* Pairs with omh_index_guess() and omh_index_sweep(). */
	atomic_store_explicit(&index->root, (uintptr_t)omh_ref_of(region), memory_order_release);
	return true;
}

static inline void omh_index_remove(struct omh_index *index, const struct omh_region *region,
				    struct omh_pool *nodes)
{
	const uintptr_t root = atomic_load_explicit(&index->root, memory_order_relaxed);

	if (root & OMH_INDEX_NODE_MASK)
		omh_index_remove_below(index, region, nodes);
	else if (root == (uintptr_t)omh_ref_of(region))
		atomic_store_explicit(&index->root, 0, memory_order_release);
}

#endif
