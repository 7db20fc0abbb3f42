/* The cache, from one thread. */
#include <sys/mman.h>

#include "fake.h"
#include "mock.h"
#include "regions/region.h"

#define READ OMH_ACCESS_REMOTE_READ
#define WRITE (OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_LOCAL_WRITE)

START_TEST(every_sub_range_hits)
{
	ck_assert(!hits_at(page(10) + 100, 4 * PAGE));
	ck_assert(!hits(14, 3, 0));
	for (size_t first = 10; first < 15; first++)
		for (size_t count = 1; first + count <= 15; count++)
			ck_assert(hits(first, count, 0));
	ck_assert(hits_at(page(17) - 1, 1));
	ck_assert(!hits_at(page(17) - 1, 2));
	ck_assert(!hits_at(page(10) - 1, 1));
	ck_assert_uint_eq(stats().hits, 16);
	ck_assert_uint_eq(stats().misses, 4);
}

START_TEST(a_release_of_any_page_invalidates_and_its_neighbours_do_not)
{
	hits(10, 3, 0);
	hits(12, 3, 0);
	hits(10, 3, 0);
	release(9 + _i, 1);
	ck_assert_int_eq(mock.deregs, 0);
	ck_assert_int_eq(hits(10, 3, 0), _i < 1 || _i > 3);
	ck_assert_int_eq(hits(12, 3, 0), _i < 3 || _i > 5);
	ck_assert_int_eq(stats().invalidations, mock.deregs);
}

START_TEST(a_hit_has_the_rights_that_were_asked_for)
{
	const unsigned have = _i % 16, want = _i / 16;

	hits(0, 2, have);
	hits(0, 2, have);
	ck_assert_int_eq(hits(0, 2, want), !(want & ~have));
}

START_TEST(merging_never_extends_remote_rights)
{
	struct omh_ref *ref;

	hits(0, 8, WRITE);
	ref = get(4, 8, READ);
	ck_assert_ptr_eq(omh_ref_base(ref), page(4));
	ck_assert_uint_eq(((struct key *)omh_ref_key(ref))->access, READ);
	put(ref);
	ck_assert(hits(0, 8, WRITE) && hits(4, 8, READ));
}

START_TEST(more_rights_replace_fewer)
{
	hits(2, 2, READ);
	hits(0, 8, READ | WRITE);
	ck_assert_int_eq(registered(), 1);
}

START_TEST(overlapping_and_growing_ranges_merge)
{
	hits(0, 8, 0);
	hits(4, 8, 0);
	ck_assert(hits(0, 12, 0));
	ck_assert(!hits(0, 20, 0));
	ck_assert_uint_eq(stats().regions, 1);
	ck_assert_uint_eq(stats().bytes, 20 * PAGE);
}

START_TEST(buffers_that_share_a_page_stay_apart)
{
	for (int round = 0; round < 2; round++)
		for (size_t i = 0; i < 100; i++)
			ck_assert_int_eq(hits_at(page(3 * i) + 16, 3 * PAGE), round);
	ck_assert_int_eq(mock.total_bytes, 400 * PAGE);
}

START_TEST(a_sliding_window_costs_linear_time_and_comes_to_hit)
{
	const size_t window = 1 << 20, steps = 2000;
	char *array = map_pages((steps + 1) * window / 2 / PAGE, PROT_READ);
	size_t misses;

	set_limits(0, SIZE_MAX);
	for (int pass = 0; pass < 200; pass++) {
		misses = 0;
		for (size_t i = 0; i < steps; i++)
			misses += !hits_at(array + i * window / 2, window);
		ck_assert_int_le(mock.total_bytes, 7 * window * mock.regs);
	}
	ck_assert_uint_lt(misses, steps / 100);
}

static int refuse_wide(void *addr, size_t length)
{
	return addr && length > 8 * PAGE ? -EFAULT : 0;
}

START_TEST(a_refused_merge_falls_back_to_the_request)
{
	mock.before_reg = refuse_wide;
	hits(0, 8, 0);
	ck_assert(!hits(4, 8, 0));
	ck_assert(hits(4, 8, 0));
}

START_TEST(a_held_key_outlives_its_invalidation)
{
	struct omh_ref *missed = get(0, 2, 0), *hit = get(0, 2, 0), *again = get(0, 2, 0);

	release(0, 2);
	ck_assert(!hits(0, 2, 0));
	omh_cache_progress(cache);
	omh_cache_flush(cache);
	put(hit);
	put(missed);
	ck_assert_int_eq(registered(), 1);
	put(again);
	ck_assert_int_eq(registered(), 0);
}

START_TEST(progress_deregisters_the_invalid_and_flush_the_idle)
{
	struct omh_ref *ref = get(4, 1, 0);

	hits(0, 1, 0);
	hits(2, 1, 0);
	omh_release_report(page(0), 1);
	ck_assert_int_eq(omh_cache_progress(cache), 0);
	ck_assert_int_eq(registered(), 2);
	ck_assert_int_eq(omh_cache_flush(cache), 0);
	ck_assert_int_eq(registered(), 1);
	ck_assert(hits(4, 1, 0));
	put(ref);
}

START_TEST(destroy_changes_nothing_while_a_reference_is_out)
{
	struct omh_ref *ref;

	hits(0, 1, 0);
	hits(2, 1, 0);
	ref = get(2, 1, 0);
	if (_i)
		release(2, 1);
	assert_error(omh_cache_destroy(cache), EBUSY, "still out");
	assert_error(omh_finalize(), EBUSY, "still exists");
	ck_assert(hits(0, 1, 0));
	put(ref);
}

START_TEST(eviction_spares_the_used_and_the_held)
{
	struct omh_ref *ref;

	set_limits(_i ? 4 : 0, _i ? 0 : 4 * PAGE);
	ref = get(0, 1, 0);
	for (size_t i = 1; i < 4; i++)
		hits(2 * i, 1, 0);
	hits(2, 1, 0);
	hits(8, 1, 0);
	ck_assert_uint_eq(stats().evictions, 1);
	ck_assert(hits(0, 1, 0) && hits(2, 1, 0) && hits(8, 1, 0));
	ck_assert_int_eq(mock.peak_bytes, 4 * PAGE);
	put(ref);
}

START_TEST(limits_bound_the_cache_and_not_the_references)
{
	static struct omh_ref *refs[POOL_PAGES];

	set_limits(8, 0);
	for (size_t i = 0; i < POOL_PAGES; i++)
		refs[i] = get(i, 1, 0);
	for (size_t i = 0; i < POOL_PAGES; i++)
		put(refs[i]);
	ck_assert_int_eq(registered(), 8);
}

START_TEST(the_default_limit_is_finite)
{
	const size_t count = 140000;
	char *pages = map_pages(count, PROT_READ);

	set_limits(0, SIZE_MAX);
	for (size_t i = 0; i < count; i++)
		hits_at(pages + i * PAGE, 1);
	ck_assert_int_eq(registered(), 131072);
	ck_assert_uint_le(totals().arena_bytes / 131072, 256);
}

START_TEST(a_request_past_the_limit_is_served_uncached)
{
	set_limits(0, 4 * PAGE);
	hits(0, 2, 0);
	ck_assert(!hits(0, 5, 0) && !hits(0, 5, 0));
	ck_assert(hits(0, 2, 0));
	ck_assert_int_eq(registered(), 1);
}

static int shortage;

static int pin_16_pages(void *addr, size_t length)
{
	return addr && mock.bytes + length > 16 * PAGE ? shortage : 0;
}

START_TEST(a_shortage_evicts_and_retries)
{
	struct omh_ref *held, *ref;

	shortage = (int[]){ -ENOMEM, -ENOSPC, -EAGAIN }[_i];
	mock.before_reg = pin_16_pages;
	held = get(100, 2, 0);
	for (size_t i = 0; i < 14; i++)
		hits(2 * i, 1, 0);
	ck_assert(!hits(50, 4, 0));
	ck_assert_uint_eq(stats().evictions, 4);
	assert_error(omh_cache_get(cache, page(200), 15 * PAGE, 0, &ref), -shortage, "refused");
	put(held);
	ck_assert(!hits(200, 16, 0));
}

static int explain(void *addr, size_t length)
{
	return omh_set_error(-EPERM, "no adapter for %zu bytes at %p", length, addr);
}

START_TEST(another_error_evicts_nothing_and_keeps_the_registrars_sentence)
{
	struct omh_ref *ref;

	hits(0, 1, 0);
	mock.before_reg = explain;
	assert_error(omh_cache_get(cache, page(5), 1, 0, &ref), EPERM, "no adapter");
	ck_assert(hits(0, 1, 0));
}

static void release_page_1(void)
{
	release(1, 1);
}

START_TEST(a_release_during_reg_is_used_once)
{
	mock.after_reg = release_page_1;
	hits(0, 2, 0);
	mock.after_reg = NULL;
	ck_assert_int_eq(registered(), 0);
	ck_assert(!hits(0, 2, 0));
}

START_TEST(a_merge_that_a_release_meets_is_not_handed_out)
{
	struct omh_ref *ref;

	hits(0, 8, WRITE);
	mock.after_reg = release_page_1;
	ref = get(6, 6, WRITE);
	ck_assert_ptr_eq(omh_ref_base(ref), page(6));
	ck_assert_int_eq(registered(), 1);
	put(ref);
}

START_TEST(a_hole_is_found_from_either_side_of_what_is_known)
{
	unsigned seed = _i;
	struct omh_ref *ref;

	munmap(page(100), PAGE);
	for (int step = 0; step < 5000; step++) {
		const size_t first = next_random(&seed) % 200, count = 1 + next_random(&seed) % 30;
		const int error = omh_cache_get(cache, page(first), count * PAGE, 0, &ref);

		REQUIRE(error == (first <= 100 && 100 < first + count ? -EFAULT : 0));
		omh_cache_put(cache, error ? NULL : ref);
		omh_cache_flush(cache);
	}
}

START_TEST(a_miss_during_a_release_is_used_once)
{
	const size_t length = (size_t[]){ PAGE, (size_t)3 << 30, SIZE_MAX }[_i];

	omh_release_begin(page(11), length);
	hits(10, 2, 0);
	ck_assert(!hits(0, 2, 0) && hits(0, 2, 0));
	replace_pages(11, 1);
	omh_release_end(page(11), length);
	ck_assert(!hits(10, 2, 0) && hits(10, 2, 0));
}

START_TEST(more_releases_in_flight_than_slots_stop_caching_until_they_end)
{
	for (size_t i = 0; i < 1000; i++)
		omh_release_begin(page(i), PAGE);
	for (size_t i = 0; i < 999; i++)
		omh_release_end(page(i), PAGE);
	ck_assert(!hits(999, 1, 0) && !hits(999, 1, 0));
	omh_release_end(page(999), PAGE);
	omh_release_end(page(999), PAGE); /* one too many */
	ck_assert(!hits(999, 1, 0) && hits(999, 1, 0));
}

START_TEST(what_a_component_cannot_watch_is_not_cached)
{
	fake.refuses = true;
	ck_assert(!hits(0, 1, 0) && !hits(0, 1, 0));
	ck_assert_int_eq(registered(), 0);
}

START_TEST(lookup_never_registers)
{
	struct omh_ref *ref;

	assert_error(omh_cache_lookup(cache, page(0), 1, 0, &ref), ENOENT, "not cached");
	hits(0, 2, READ);
	assert_error(omh_cache_lookup(cache, page(0), 1, WRITE, &ref), ENOENT, "not cached");
	ck_assert_int_eq(omh_cache_lookup(cache, page(1), 1, READ, &ref), 0);
	put(ref);
	ck_assert_int_eq(mock.regs, 1);
}

START_TEST(an_uncached_get_has_its_own_registration)
{
	const struct omh_get_attr attr = { sizeof(attr), OMH_GET_UNCACHED, NULL };
	struct omh_ref *ref;

	hits(0, 4, 0);
	hits(0, 4, 0);
	ck_assert_int_eq(omh_cache_get_with(cache, page(1), 1, 0, &attr, &ref), 0);
	ck_assert_uint_eq(omh_ref_length(ref), PAGE);
	put(ref);
	ck_assert_int_eq(registered(), 1);
	ck_assert(hits(0, 4, 0));
}

START_TEST(invalidate_touches_one_cache_and_a_release_all)
{
	struct omh_cache *first = cache, *second = new_cache(0, 0);

	hits(0, 2, 0);
	cache = second;
	hits(0, 2, 0);
	ck_assert_int_eq(omh_cache_invalidate(first, page(1), 1), 0);
	ck_assert(hits(0, 2, 0));
	cache = first;
	ck_assert(!hits(0, 2, 0));
	release(0, 1);
	ck_assert(!hits(0, 2, 0));
	cache = second;
	ck_assert(!hits(0, 2, 0));
	ck_assert_int_eq(omh_cache_destroy(first), 0);
}

START_TEST(a_new_cache_counts_from_zero_in_the_same_memory)
{
	uint64_t arena = 0;

	for (int round = 0; round < 50; round++) {
		set_limits(0, 0);
		for (size_t i = 0; i < 600; i++)
			hits(i % 200 * 7, 2, 0);
		ck_assert_uint_eq(stats().hits, 400);
		arena = round ? arena : totals().arena_bytes;
	}
	ck_assert_uint_eq(totals().arena_bytes, arena);
}

START_TEST(a_sparse_64_gib_region_costs_next_to_nothing)
{
	const size_t length = (size_t)64 << 30;
	char *start = map_pages(length / PAGE, PROT_READ);
	uint64_t arena;

	set_limits(0, SIZE_MAX);
	hits(0, 1, 0);
	hits(0, 1, 0);
	arena = totals().arena_bytes;
	ck_assert(!hits_at(start, length) && hits_at(start + length / 3, 1 << 30));
	ck_assert_uint_le(totals().arena_bytes - arena, 8192);
	omh_release_report(start + length - 1, 1);
	ck_assert(!hits_at(start, 1));
}

START_TEST(bad_input_changes_nothing)
{
	struct omh_get_attr attr = { sizeof(attr), 4, NULL };
	struct omh_cache_stats before, after;
	struct omh_ref *ref = NULL;

	set_limits(1, 0);
	munmap(page(12), PAGE);
	hits(10, 2, 0);
	hits(10, 2, 0);
	before = stats();
	assert_error(omh_cache_get(NULL, page(10), 1, 0, &ref), EINVAL, "cache is a null");
	assert_error(omh_cache_get(cache, NULL, 1, 0, &ref), EINVAL, "addr is a null");
	assert_error(omh_cache_get(cache, page(10), 1, 0, NULL), EINVAL, "ref is a null");
	assert_error(omh_cache_get(cache, page(10), 0, 0, &ref), EINVAL, "zero");
	assert_error(omh_cache_get(cache, page(10), SIZE_MAX, 0, &ref), EINVAL, "wrap");
	assert_error(omh_cache_get(cache, page(10) + 8, 0, 0, &ref), EINVAL, "zero");
	assert_error(omh_cache_get(cache, page(11), -8, 0, &ref), EINVAL, "wrap");
	assert_error(omh_cache_get(cache, (void *)-2, 1, 0, &ref), EINVAL, "wrap");
	assert_error(omh_cache_get(cache, page(10), 1, 16, &ref), EINVAL, "rights");
	assert_error(omh_cache_get(cache, page(10), 4 * PAGE, 0, &ref), EFAULT, "not mapped");
	assert_error(omh_cache_get(cache, (void *)(1ul << 55), 1, 0, &ref), EFAULT, "not mapped");
	assert_error(omh_cache_get_with(cache, page(10), 1, 0, &attr, &ref), EINVAL, "flags");
	assert_error(omh_cache_get_with(cache, page(10), 1, 0, NULL, &ref), EINVAL, "null");
	assert_error(omh_cache_invalidate(cache, page(10), 0), EINVAL, "zero");
	assert_error(omh_cache_progress(NULL), EINVAL, "null");
	assert_error(omh_cache_flush(NULL), EINVAL, "null");
	assert_error(omh_cache_destroy(NULL), EINVAL, "null");
	assert_error(omh_cache_read_stats(cache, NULL), EINVAL, "null");
	omh_cache_put(cache, NULL);
	ck_assert(!ref && !omh_ref_key(NULL) && !omh_ref_base(NULL) && !omh_ref_length(NULL));
	after = stats();
	ck_assert_mem_eq(&before, &after, sizeof(before));
	ck_assert(hits(10, 2, 0));
}

START_TEST(memory_that_was_mapped_a_moment_ago_is_refused)
{
	struct omh_ref *ref;

	omh_hook_mapped((uintptr_t)page(5), 10 * PAGE);
	hits(0, 1, 0);
	hits(20, 1, 0);
	release(10, 1);
	munmap(page(10), PAGE);
	assert_error(omh_cache_get(cache, page(10), 1, 0, &ref), EFAULT, "not mapped");
}

START_TEST(what_is_known_of_a_vast_mapping_ends_where_it_does)
{
	const size_t length = ((size_t)5 << 30) + 3 * PAGE;
	char *start = map_pages(length / PAGE + 1, PROT_READ);
	struct omh_ref *ref;

	munmap(start + length, PAGE);
	omh_hook_mapped((uintptr_t)start, length);
	hits_at(start + length - PAGE, 1);
	assert_error(omh_cache_get(cache, start + length, 1, 0, &ref), EFAULT, "not mapped");
}

START_TEST(size_tagged_structs_may_grow)
{
	struct {
		struct omh_cache_attr attr;
		uint64_t newer;
	} in = { { .size = sizeof(in), .registrar = &mock_registrar }, 1 };
	struct {
		struct omh_cache_stats stats;
		uint64_t newer;
	} out = { { .size = sizeof(out) }, 1 };
	struct omh_registrar registrar = mock_registrar;
	struct omh_cache *other;

	assert_error(omh_cache_create(&in.attr, &other), E2BIG, "does not know");
	in.newer = 0;
	ck_assert_int_eq(omh_cache_create(&in.attr, &other), 0);
	ck_assert_int_eq(omh_cache_read_stats(other, &out.stats), 0);
	ck_assert(out.stats.size == sizeof(out) && !out.newer);
	out.stats.size = offsetof(struct omh_cache_stats, bytes);
	assert_error(omh_cache_read_stats(other, &out.stats), EINVAL, "size field");
	ck_assert_int_eq(omh_cache_destroy(other), 0);
	assert_error(omh_cache_destroy(other), EINVAL, "destroyed");

	in.attr.registrar = &registrar;
	registrar.dereg = NULL;
	assert_error(omh_cache_create(&in.attr, &other), EINVAL, "dereg");
	registrar.size = offsetof(struct omh_registrar, context);
	assert_error(omh_cache_create(&in.attr, &other), EINVAL, "omh_registrar");
	in.attr.size = 8;
	assert_error(omh_cache_create(&in.attr, &other), EINVAL, "omh_cache_attr");
}

START_TEST(a_full_arena_evicts_and_then_gives_enomem)
{
	static struct omh_ref *refs[POOL_PAGES];
	size_t count = 0;
	int error;

	setenv("OMH_ARENA_MAX", "64K", 1);
	mock_setup();
	for (size_t i = 0; i < 2 * POOL_PAGES; i++)
		hits(i / 2, 1, 0);
	while (!(error = omh_cache_get(cache, page(count), 1, 0, &refs[count])))
		count++;
	assert_error(error, ENOMEM, "OMH_ARENA_MAX");
	ck_assert_uint_gt(count, 100);
	ck_assert_uint_le(totals().arena_bytes, 64 << 10);
	for (size_t i = 0; i < count; i++) {
		ck_assert_uint_eq((uintptr_t)omh_region_of(refs[i]) % 64, 0);
		put(refs[i]);
	}
	hits(POOL_PAGES - 1, 1, 0);
	mock_teardown();
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "cache", true);

	tcase_add_test(tests, every_sub_range_hits);
	tcase_add_loop_test(tests, a_release_of_any_page_invalidates_and_its_neighbours_do_not, 0,
			    7);
	tcase_add_loop_test(tests, a_hit_has_the_rights_that_were_asked_for, 0, 256);
	tcase_add_test(tests, merging_never_extends_remote_rights);
	tcase_add_test(tests, more_rights_replace_fewer);
	tcase_add_test(tests, overlapping_and_growing_ranges_merge);
	tcase_add_test(tests, buffers_that_share_a_page_stay_apart);
	tcase_add_test(tests, a_sliding_window_costs_linear_time_and_comes_to_hit);
	tcase_add_test(tests, a_refused_merge_falls_back_to_the_request);
	tcase_add_test(tests, a_held_key_outlives_its_invalidation);
	tcase_add_test(tests, progress_deregisters_the_invalid_and_flush_the_idle);
	tcase_add_loop_test(tests, destroy_changes_nothing_while_a_reference_is_out, 0, 2);
	tcase_add_loop_test(tests, eviction_spares_the_used_and_the_held, 0, 2);
	tcase_add_test(tests, limits_bound_the_cache_and_not_the_references);
	tcase_add_test(tests, the_default_limit_is_finite);
	tcase_add_test(tests, a_request_past_the_limit_is_served_uncached);
	tcase_add_loop_test(tests, a_shortage_evicts_and_retries, 0, 3);
	tcase_add_test(tests, another_error_evicts_nothing_and_keeps_the_registrars_sentence);
	tcase_add_test(tests, a_release_during_reg_is_used_once);
	tcase_add_test(tests, a_merge_that_a_release_meets_is_not_handed_out);
	tcase_add_loop_test(tests, a_hole_is_found_from_either_side_of_what_is_known, 0, 4);
	tcase_add_loop_test(tests, a_miss_during_a_release_is_used_once, 0, 3);
	tcase_add_test(tests, more_releases_in_flight_than_slots_stop_caching_until_they_end);
	tcase_add_test(tests, what_a_component_cannot_watch_is_not_cached);
	tcase_add_test(tests, lookup_never_registers);
	tcase_add_test(tests, an_uncached_get_has_its_own_registration);
	tcase_add_test(tests, invalidate_touches_one_cache_and_a_release_all);
	tcase_add_test(tests, a_new_cache_counts_from_zero_in_the_same_memory);
	tcase_add_test(tests, a_sparse_64_gib_region_costs_next_to_nothing);
	tcase_add_test(tests, bad_input_changes_nothing);
	tcase_add_test(tests, memory_that_was_mapped_a_moment_ago_is_refused);
	tcase_add_test(tests, what_is_known_of_a_vast_mapping_ends_where_it_does);
	tcase_add_test(tests, size_tagged_structs_may_grow);
	tcase_add_test(add_case(suite, "arena", false), a_full_arena_evicts_and_then_gives_enomem);
}
