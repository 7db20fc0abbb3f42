/* The radix tree. Hooks run sweep, so all of it uses general registers only. */
#include "regions/index.h"

#define LEVEL_BITS 6

struct span {
	uintptr_t first, last;
};

static uintptr_t load(const _Atomic uintptr_t *entry)
{
	/* Pairs with store(). */
	return atomic_load_explicit(entry, memory_order_acquire);
}

static void store(_Atomic uintptr_t *entry, uintptr_t value)
{
	/* Pairs with load() and omh_index_guess(). */
	atomic_store_explicit(entry, value, memory_order_release);
}

static unsigned shift_of(uintptr_t entry)
{
	return (unsigned)(entry & OMH_INDEX_SHIFT_MASK);
}

static bool is_node(uintptr_t entry)
{
	return entry & OMH_INDEX_NODE_MASK;
}

static struct omh_region *region_of(uintptr_t entry)
{
	return omh_region_of((const struct omh_ref *)entry);
}

static struct omh_node *node_of(uintptr_t entry)
{
	return (struct omh_node *)(entry & ~OMH_INDEX_SHIFT_MASK);
}

static uintptr_t node_mask(unsigned shift)
{
	return ((uintptr_t)OMH_INDEX_FANOUT << shift) - 1;
}

static struct span node_span(uintptr_t entry)
{
	const uintptr_t base = load(&node_of(entry)->base);

	return (struct span){ base, base | node_mask(shift_of(entry)) };
}

static struct span entry_span(uintptr_t parent, unsigned i)
{
	const uintptr_t first = node_span(parent).first + ((uintptr_t)i << shift_of(parent));

	return (struct span){ first, first + ((uintptr_t)1 << shift_of(parent)) - 1 };
}

static struct span clip(struct span a, struct span b)
{
	return (struct span){ a.first > b.first ? a.first : b.first,
			      a.last < b.last ? a.last : b.last };
}

/* The entries of a node that the span meets, as bits. */
static inline uint64_t entries_in(uintptr_t entry, struct span span)
{
	span = clip(span, node_span(entry));
	if (span.first > span.last)
		return 0;
	return (UINT64_MAX << ((span.first >> shift_of(entry)) % OMH_INDEX_FANOUT)) &
	       (UINT64_MAX >> (63 - (span.last >> shift_of(entry)) % OMH_INDEX_FANOUT));
}

static uint64_t used_of(const struct omh_node *node)
{
	/* Pairs with set_used(). */
	return atomic_load_explicit(&node->used, memory_order_acquire);
}

static void set_used(struct omh_node *node, uint64_t used)
{
	atomic_store_explicit(&node->used, used, memory_order_release);
}

static unsigned lowest(uint64_t bits)
{
	return (unsigned)__builtin_ctzll(bits);
}

static inline struct span key_of(const struct omh_region *region)
{
	const uintptr_t start = omh_region_start(region);

	return (struct span){ start, omh_key_last(start, start + omh_region_length(region)) };
}

/* The one entry of a node that holds the whole span, or NULL. Most spans are that small. */
static inline _Atomic uintptr_t *sole_entry(uintptr_t entry, struct span span)
{
	const unsigned shift = shift_of(entry);
	uintptr_t i;

	if (!is_node(entry) || (span.first ^ span.last) >> shift)
		return NULL;
	i = (span.first ^ load(&node_of(entry)->base)) >> shift;
	return i < OMH_INDEX_FANOUT ? &node_of(entry)->entries[i] : NULL;
}

struct walk {
	struct span span;
	omh_visitor *visitor;
	const void *context;
	const _Atomic uint64_t *epoch;
	uint64_t began;
};

static bool sweep(const _Atomic uintptr_t *place, unsigned parent_shift, const struct walk *walk);

/* Of these entries of a node, those where all is invalid. A region's run takes one visit. */
static inline uint64_t sweep_entries(uintptr_t entry, uint64_t bits, const struct walk *walk)
{
	uint64_t invalid = 0;

	while (bits) {
		const _Atomic uintptr_t *const entries = node_of(entry)->entries;
		const uintptr_t child = load(&entries[lowest(bits)]);
		const bool is_invalid =
			is_node(child) ? sweep(&entries[lowest(bits)], shift_of(entry), walk)
				       : !child || walk->visitor(region_of(child), walk->context);
		const uint64_t before = bits;

		do
			bits &= bits - 1;
		while (bits && load(&entries[lowest(bits)]) == child && !is_node(child));
		invalid |= is_invalid ? before ^ bits : 0;
	}
	return invalid;
}

/*
 * Gives whether all at this place is invalid. A node that was freed meanwhile may have hidden a
 * region, so its place is walked again.
 */
static bool sweep(const _Atomic uintptr_t *place, unsigned parent_shift, const struct walk *walk)
{
	for (;;) {
		const uintptr_t entry = load(place);
		struct omh_node *const node = node_of(entry);
		uint64_t version, swept, left;

		if (!is_node(entry))
			return !entry || walk->visitor(region_of(entry), walk->context);
		if (shift_of(entry) >= parent_shift)
			return false; /* the parent was recycled, and will find that out */
		/* Both loads pair with the release in free_node(). */
		version = atomic_load_explicit(&node->version, memory_order_acquire);
		if (load(place) != entry)
			continue;
		/* The epoch is read anew: an insertion may have reused this node since we began. */
		swept = atomic_load_explicit(&node->swept, memory_order_acquire);
		left = swept == atomic_load(walk->epoch) ? 0 : used_of(node);
		left &= ~sweep_entries(entry, left & entries_in(entry, walk->span), walk);
		if (atomic_load_explicit(&node->version, memory_order_acquire) != version)
			continue;
		/* Pairs with the load above, so that whoever passes by sees the regions invalid. */
		if (!left && walk->began % 2 == 0 && swept != walk->began)
			atomic_store_explicit(&node->swept, walk->began, memory_order_release);
		return !left;
	}
}

void omh_index_sweep_below(const struct omh_index *index, const _Atomic uint64_t *epoch,
			   uintptr_t first, uintptr_t last, omh_visitor *visitor,
			   const void *context)
{
	/* Pairs with omh_set_commit(). */
	const struct walk walk = { { first, last }, visitor, context, epoch, atomic_load(epoch) };

	sweep(&index->root, 64, &walk);
}

static struct omh_region *search(uintptr_t entry, struct span span)
{
	struct omh_region *found = NULL;

	if (!is_node(entry)) {
		span = clip(span, key_of(region_of(entry)));
		return span.first <= span.last ? region_of(entry) : NULL;
	}
	for (uint64_t bits = used_of(node_of(entry)) & entries_in(entry, span); bits && !found;
	     bits &= bits - 1)
		found = search(load(&node_of(entry)->entries[lowest(bits)]), span);
	return found;
}

/* The lowest place that holds the whole span, and the node that it is in, or 0 for the root. */
static inline _Atomic uintptr_t *descend(const struct omh_index *index, struct span span,
					 uintptr_t *parent)
{
	_Atomic uintptr_t *place = (_Atomic uintptr_t *)&index->root, *below;

	*parent = 0;
	for (uintptr_t entry; (below = sole_entry(entry = load(place), span)); place = below)
		*parent = entry;
	return place;
}

struct omh_region *omh_index_next(const struct omh_index *index, uintptr_t *first, uintptr_t last)
{
	const struct span span = { *first, last };
	uintptr_t parent, entry = *first > last ? 0 : load(descend(index, span, &parent));
	struct omh_region *const found = entry ? search(entry, span) : NULL;

	if (found)
		*first = key_of(found).last + 1;
	return found;
}

bool omh_index_has_any(const struct omh_index *index, uintptr_t first, uintptr_t last)
{
	const struct span span = { first, last };
	uintptr_t parent, entry = load(descend(index, span, &parent));

	return entry && search(entry, span);
}

/* In a node of single granules, the entries of a key are one run, and no other key has them. */
static inline bool is_leaf(uintptr_t entry)
{
	return shift_of(entry) == OMH_GRANULE_BITS;
}

static inline void fill(struct omh_node *node, uint64_t run, uintptr_t value)
{
	for (; run; run &= run - 1)
		store(&node->entries[lowest(run)], value);
}

/* The smallest node that holds an entry, which occupies old, and has room for the key. */
static uintptr_t branch(uintptr_t entry, struct span old, struct span key, struct omh_pool *nodes)
{
	const uintptr_t differing =
		(old.first ^ old.last) | (old.first ^ key.first) | (old.first ^ key.last);
	struct omh_node *node = omh_pool_take(nodes);
	unsigned shift = OMH_GRANULE_BITS;

	if (!node && !(node = omh_arena_take(sizeof(*node))))
		return 0;
	while (differing & ~node_mask(shift))
		shift += LEVEL_BITS;
	store(&node->base, old.first & ~node_mask(shift));
	set_used(node, entries_in((uintptr_t)node | shift, old));
	fill(node, used_of(node), entry);
	return (uintptr_t)node | shift;
}

/* At a place that covers this range, and is not empty. */
static bool insert(_Atomic uintptr_t *place, struct span range, struct omh_region *region,
		   struct omh_pool *nodes)
{
	const struct span key = clip(key_of(region), range);
	const uintptr_t ours = (uintptr_t)omh_ref_of(region);
	uintptr_t entry = load(place);
	struct omh_node *node;
	struct span old;
	uint64_t bits;

	old = is_node(entry) ? node_span(entry) : clip(key_of(region_of(entry)), range);
	if (!is_node(entry) || key.first < old.first || key.last > old.last) {
		entry = branch(entry, old, key, nodes);
		if (!entry)
			return false;
		store(place, entry);
	}
	node = node_of(entry);
	bits = entries_in(entry, key);
	if (is_leaf(entry)) {
		set_used(node, used_of(node) | bits);
		fill(node, bits, ours);
		return true;
	}
	for (; bits; bits &= bits - 1) {
		const unsigned i = lowest(bits);

		set_used(node, used_of(node) | (uint64_t)1 << i);
		if (!load(&node->entries[i]))
			store(&node->entries[i], ours);
		else if (!insert(&node->entries[i], entry_span(entry, i), region, nodes))
			return false;
	}
	return true;
}

static void free_node(struct omh_node *node, struct omh_pool *nodes)
{
	const uint64_t version = atomic_load_explicit(&node->version, memory_order_relaxed);

	/* Pairs with sweep(), which sees this if it sees any of the stores below. */
	atomic_store_explicit(&node->version, version + 1, memory_order_release);
	fill(node, used_of(node), 0);
	omh_pool_give(nodes, node);
}

/* Keys are contiguous, so a node that starts and ends with one entry holds no other. */
static inline bool has_several(const struct omh_node *node, uint64_t used)
{
	return used && load(&node->entries[lowest(used)]) !=
			       load(&node->entries[63 - __builtin_clzll(used)]);
}

/* Of a node. Returns whether its place is left empty. */
static bool erase(_Atomic uintptr_t *place, struct span key, uintptr_t ours, struct omh_pool *nodes)
{
	const uintptr_t entry = load(place);
	struct omh_node *const node = node_of(entry);
	uint64_t used = used_of(node), bits = used & entries_in(entry, key);
	uintptr_t survivor = 0;

	if (is_leaf(entry)) {
		fill(node, bits, 0);
		used &= ~bits;
		bits = 0;
	}
	for (; bits; bits &= bits - 1) {
		_Atomic uintptr_t *const below = &node->entries[lowest(bits)];

		if (load(below) == ours)
			store(below, 0);
		else if (!is_node(load(below)) || !erase(below, key, ours, nodes))
			continue;
		used &= ~(bits & -bits);
	}
	set_used(node, used);
	if (has_several(node, used))
		return false;
	if (used)
		survivor = load(&node->entries[lowest(used)]);
	store(place, survivor);
	free_node(node, nodes);
	return !survivor;
}

void omh_index_remove_below(struct omh_index *index, const struct omh_region *region,
			    struct omh_pool *nodes)
{
	const struct span key = key_of(region);
	const uintptr_t ours = (uintptr_t)omh_ref_of(region);
	_Atomic uintptr_t *place = &index->root, *below;
	uintptr_t parent = 0, entry = load(place);

	for (; (below = sole_entry(entry, key)) && is_node(load(below)); entry = load(place)) {
		parent = entry;
		place = below;
	}
	/* Most removals clear one entry and free no node, which needs none of erase()'s walk. */
	if (below && load(below) == ours) {
		struct omh_node *const node = node_of(entry);
		const uint64_t used = used_of(node) & ~((uint64_t)1 << (below - node->entries));

		if (has_several(node, used)) {
			store(below, 0);
			set_used(node, used);
			return;
		}
	}
	erase(place, key, ours, nodes);
	/* The nodes above may now hold one region each, and a node must always hold two. */
	if (parent && !has_several(node_of(parent), used_of(node_of(parent))))
		erase(&index->root, key, ours, nodes);
}

static OMH_OUTLINE bool insert_or_undo(struct omh_index *index, _Atomic uintptr_t *place,
				       uintptr_t parent, struct omh_region *region,
				       struct omh_pool *nodes)
{
	const struct span range =
		parent ? entry_span(parent, (unsigned)(place - node_of(parent)->entries))
		       : (struct span){ 0, UINTPTR_MAX };

	if (insert(place, range, region, nodes))
		return true;
	omh_index_remove(index, region, nodes);
	return false;
}

bool omh_index_insert_below(struct omh_index *index, struct omh_region *region,
			    struct omh_pool *nodes)
{
	uintptr_t parent;
	_Atomic uintptr_t *const place = descend(index, key_of(region), &parent);
	struct omh_node *const node = node_of(parent);

	if (load(place) || !node)
		return insert_or_undo(index, place, parent, region, nodes);
	set_used(node, used_of(node) | (uint64_t)1 << (place - node->entries));
	store(place, (uintptr_t)omh_ref_of(region));
	return true;
}
