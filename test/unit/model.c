/* Seeded properties: the cache and the index against plain lists. */
#include <string.h>

#include "mock.h"
#include "regions/index.h"

#define PAGES 200
#define HELD 24

/* The model: every registration that the cache has made and may still have, and whether it must. */
static struct entry {
	size_t first, end;
	unsigned access;
	bool certain;
} entries[4 * PAGES * 16];
static size_t entry_count;
static unsigned asked[PAGES]; /* the sets of rights that each page was asked for with, as bits */

static bool model_covers(size_t first, size_t end, unsigned access, bool certainly)
{
	for (size_t i = 0; i < entry_count; i++)
		if (entries[i].first <= first && end <= entries[i].end &&
		    !(access & ~entries[i].access) && entries[i].certain >= certainly)
			return true;
	return false;
}

/* Drops the entries that a release meets, or that a new one contains. One that it only overlaps
 * may have had to give up its place. */
static void model_drop(size_t first, size_t end, int access)
{
	for (size_t i = entry_count; i--;) {
		struct entry *old = &entries[i];
		const bool meets = old->first < end && first < old->end;
		const bool inside = first <= old->first && old->end <= end;

		if (access < 0 ? meets : inside && !(old->access & ~access))
			*old = entries[--entry_count];
		else if (meets && (int)old->access == access)
			old->certain = false;
	}
}

static struct omh_ref *checked_get(size_t first, size_t count, unsigned access, bool limited)
{
	const long before = mock.regs;
	struct omh_ref *ref = get(first, count, access);
	const struct key *key = omh_ref_key(ref);
	const size_t start = (size_t)(key->start - page(0)) / PAGE,
		     end = start + key->length / PAGE;
	const bool hit = mock.regs == before;

	for (size_t i = first; i < first + count; i++)
		asked[i] |= 1u << access;
	for (size_t i = start; i < end; i++)
		REQUIRE(asked[i] >> key->access & 1 && key->versions[i - start] == version_of(i));
	if (limited)
		return ref;
	REQUIRE(hit ? model_covers(first, first + count, access, false)
		    : !model_covers(first, first + count, access, true));
	if (!hit) {
		model_drop(start, end, (int)access);
		entries[entry_count++] = (struct entry){ start, end, access, true };
	}
	return ref;
}

START_TEST(the_cache_agrees_with_a_list)
{
	static const unsigned rights[] = { 0, 1, 3, 4, 5, 7 };
	const bool limited = _i % 2;
	struct omh_ref *held[HELD] = { 0 };
	unsigned seed = _i;
	uint64_t gets = 0;

	if (limited)
		set_limits(12, 48 * PAGE);
	for (int step = 0; step < 30000; step++) {
		const size_t count = 1 + next_random(&seed) % (step % 8 ? 4 : 20);
		const size_t first = next_random(&seed) % (PAGES - count);
		const unsigned choice = next_random(&seed) % 100, slot = next_random(&seed) % HELD;

		if (held[slot])
			put(held[slot]);
		held[slot] = NULL;
		if (choice < 85) {
			held[slot] =
				checked_get(first, count, rights[choice % (1 + _i % 6)], limited);
			gets++;
		} else if (choice < 97) {
			release(first, count);
			model_drop(first, first + count, -1);
			memset(&asked[first], 0, count * sizeof(asked[0]));
		} else {
			for (int i = 0; i < HELD; held[i++] = NULL)
				omh_cache_put(cache, held[i]);
			omh_cache_progress(cache);
			REQUIRE(limited ? registered() <= 12 && mock.bytes <= (long)(48 * PAGE)
					: registered() <= (long)entry_count);
		}
		REQUIRE((long)stats().regions == registered() && (long)stats().bytes == mock.bytes);
	}
	ck_assert_uint_eq(stats().hits + stats().misses, gets);
	ck_assert_uint_gt(stats().hits, gets / 50);
	for (int i = 0; i < HELD; i++)
		omh_cache_put(cache, held[i]);
}

static struct omh_slab slab;
static struct omh_region *const regions = slab.regions;
static _Atomic uint64_t epoch = 2;
static bool indexed[64], visited[64];

static void link_slab(void)
{
	for (uint32_t i = 0; i < OMH_SLAB_REGIONS; i++) {
		slab.refs[i].id = i;
		regions[i].slot = (uint8_t)i;
	}
}

static uintptr_t key_last(const struct omh_region *region)
{
	return omh_key_last(omh_region_start(region), omh_region_end(region));
}

static bool note_visit(struct omh_region *region, const void *context)
{
	visited[region - regions] = true;
	return context;
}

/* As bits. Every node holds two or more, and marks just the entries that are in use. */
static uint64_t regions_under(uintptr_t entry)
{
	const struct omh_node *node = (const struct omh_node *)(entry & ~OMH_INDEX_SHIFT_MASK);
	uint64_t all = 0;

	if (!(entry & OMH_INDEX_NODE_MASK))
		return entry ? (uint64_t)1 << ((struct omh_ref *)entry)->id : 0;
	for (int i = 0; i < OMH_INDEX_FANOUT; i++) {
		REQUIRE(!node->entries[i] == !(node->used >> i & 1));
		all |= node->entries[i] ? regions_under(node->entries[i]) : 0;
	}
	REQUIRE(all & (all - 1));
	return all;
}

/* Near a few centres, at every scale, so that ranges both touch and lie far apart. */
static uintptr_t random_address(unsigned *seed)
{
	static const uintptr_t centres[] = { 0, 1ul << 47, 0x7f0000000000, 1ul << 55, 3ul << 54 };

	return centres[next_random(seed) % COUNT(centres)] +
	       ((uintptr_t)(next_random(seed) % 200) << (12 + next_random(seed) % 6 * 5));
}

START_TEST(the_index_agrees_with_a_list_over_the_whole_address_space)
{
	struct omh_pool nodes = { .type = OMH_BLOCK_NODE, .size = sizeof(struct omh_node) };
	struct omh_index index = { 0 };
	unsigned seed = _i;

	for (int step = 0; step < 10000; step++) {
		const unsigned i = next_random(&seed) % 64;
		const uintptr_t start = random_address(&seed);
		const uintptr_t end =
			start + (PAGE * (1 + next_random(&seed) % 70) << step % 4 * 7);
		const uintptr_t last = omh_key_last(start, end);
		struct omh_region *lowest = NULL;
		uintptr_t next = start;

		memset(visited, 0, sizeof(visited));
		omh_index_sweep(&index, &epoch, start, last, note_visit, NULL);
		for (int j = 0; j < 64; j++) {
			struct omh_region *region = &regions[j];

			REQUIRE(indexed[j] || !visited[j]);
			if (!indexed[j])
				continue;
			REQUIRE(omh_index_guess(&index, omh_region_start(region)) ==
				omh_ref_of(region));
			REQUIRE(omh_index_guess(&index, key_last(region)) == omh_ref_of(region));
			if (omh_region_start(region) > last || key_last(region) < start)
				continue;
			REQUIRE(visited[j]);
			if (!lowest || omh_region_start(region) < omh_region_start(lowest))
				lowest = region;
		}
		REQUIRE(omh_index_next(&index, &next, last) == lowest);
		if (indexed[i]) {
			omh_index_remove(&index, &regions[i], &nodes);
		} else if (!lowest) {
			omh_region_place(&regions[i], start, end - start);
			REQUIRE(omh_index_insert(&index, &regions[i], &nodes));
		}
		indexed[i] = !indexed[i] && !lowest;
		regions_under(index.root);
	}
	for (int i = 0; i < 64; i++)
		if (indexed[i])
			omh_index_remove(&index, &regions[i], &nodes);
	ck_assert_uint_eq(index.root, 0);
	ck_assert_uint_lt(totals().arena_bytes, 200 * sizeof(struct omh_node));
}

static struct omh_index changing;
static struct omh_pool changing_nodes = { .type = OMH_BLOCK_NODE, .size = sizeof(struct omh_node) };

/* As a writer could while a hook is preempted: frees the node that the hook is in. */
static bool remove_first(struct omh_region *region, const void *context)
{
	if (region == &regions[0])
		omh_index_remove(&changing, region, &changing_nodes);
	return note_visit(region, context);
}

START_TEST(a_walk_survives_the_freeing_of_its_node)
{
	for (size_t i = 0; i < 2; i++) {
		omh_region_place(&regions[i], i * 2 * PAGE, PAGE);
		ck_assert(omh_index_insert(&changing, &regions[i], &changing_nodes));
	}
	omh_index_sweep(&changing, &epoch, 0, 4 * PAGE, remove_first, NULL);
	ck_assert(visited[1]);
}

static int visits;

static bool count_visit(struct omh_region *region, const void *live)
{
	visits++;
	return region != live;
}

static int visits_of_a_sweep(const struct omh_region *live)
{
	visits = 0;
	omh_index_sweep(&changing, &epoch, 0, UINTPTR_MAX, count_visit, live);
	return visits;
}

START_TEST(a_release_passes_by_what_earlier_ones_left_invalid)
{
	for (size_t i = 0; i < 64; i++) {
		omh_region_place(&regions[i], i * 16 * 4096, 4096);
		ck_assert(omh_index_insert(&changing, &regions[i], &changing_nodes));
	}
	ck_assert_int_eq(visits_of_a_sweep(&regions[7]), 64);
	ck_assert_int_eq(visits_of_a_sweep(&regions[7]), 4);
	ck_assert_int_eq(visits_of_a_sweep(NULL), 4);
	ck_assert_int_eq(visits_of_a_sweep(NULL), 0);
	/* During an insertion nothing is passed by, and nothing is remembered. */
	epoch++;
	ck_assert_int_eq(visits_of_a_sweep(NULL) + visits_of_a_sweep(NULL), 128);
}

/* No such memory can be mapped on most machines, so this goes under the cache's check for that. */
START_TEST(releases_reach_regions_above_47_bits_tagged_or_not)
{
	const uintptr_t start = (uintptr_t)1 << (47 + _i), tag = (uintptr_t)(_i % 2) << 58;

	omh_hook_mapped(start, 8 * PAGE);
	ck_assert(!hits_at((void *)start, 4 * PAGE) && hits_at((void *)start, PAGE));
	omh_release_report((void *)(start >> 1), PAGE);
	ck_assert_uint_eq(stats().invalidations, 0);
	omh_release_report((void *)(start + tag + 3 * PAGE), PAGE);
	ck_assert_uint_eq(stats().invalidations, 1);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "model", true);

	link_slab();

	tcase_add_loop_test(tests, the_cache_agrees_with_a_list, 0, 12);
	tcase_add_loop_test(tests, the_index_agrees_with_a_list_over_the_whole_address_space, 0, 8);
	tcase_add_test(tests, a_release_passes_by_what_earlier_ones_left_invalid);
	tcase_add_test(tests, a_walk_survives_the_freeing_of_its_node);
	tcase_add_loop_test(tests, releases_reach_regions_above_47_bits_tagged_or_not, 0, 9);
}
