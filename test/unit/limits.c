/* The sixth promise: at any limit, the cache is no worse than none. */
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/os.h"
#include "base/pin_budget.h"
#include "base/wait.h"
#include "mock.h"

/* What the registrar allows, over every cache. */
static struct {
	long bytes, keys;
	size_t length;
} allowed;
static long refusals, calls;

static int obey_limits(void *addr, size_t length)
{
	const int error = length > allowed.length		      ? -EINVAL
			  : registered() >= allowed.keys	      ? -ENOSPC
			  : mock.bytes + (long)length > allowed.bytes ? -ENOMEM
								      : 0;

	calls += addr != NULL;
	refusals += error != 0;
	return error;
}

static void allow(size_t pages, long keys, size_t longest)
{
	allowed.bytes = (long)(pages * PAGE);
	allowed.keys = keys;
	allowed.length = longest * PAGE;
	mock.before_reg = obey_limits;
}

static int try(size_t first, size_t count, uint64_t flags)
{
	const struct omh_get_attr attr = { .size = sizeof(attr), .flags = flags };
	struct omh_ref *ref;
	const int error = omh_cache_get_with(cache, page(first), count * PAGE, 0, &attr, &ref);

	if (!error)
		put(ref);
	return error;
}

#define HELD 8
/* As docs/promises.md has it. */
#define FACTOR 4
#define FIXED_BYTES (256L << 10)

struct use {
	struct omh_cache *cache;
	struct omh_ref *ref;
	size_t length;
};

/* Whether a request fits beside those that are out: each as asked for, or each registration whole.
 */
static bool fits(const struct use *uses, size_t length, bool whole)
{
	long keys = 1, bytes = (long)length;

	for (int i = 0; i < HELD; i++) {
		bool repeat = false;

		for (int j = 0; whole && j < i; j++)
			repeat |= uses[j].ref == uses[i].ref;
		if (uses[i].ref && !repeat) {
			keys++;
			bytes += (long)(whole ? omh_ref_length(uses[i].ref) : uses[i].length);
		}
	}
	return length <= allowed.length && keys <= allowed.keys && bytes <= allowed.bytes;
}

START_TEST(random_work_at_random_limits_is_no_worse_than_uncached)
{
	unsigned seed = _i + 1;
	const size_t span = 64 << next_random(&seed) % 6, widest = 4 << next_random(&seed) % 6;
	struct omh_cache *const caches[] = {
		open_cache((struct omh_cache_attr){ 0 }, consenting()),
		open_cache((struct omh_cache_attr){ .max_regions = 20 }, consenting())
	};
	long uncached_regs = 0, uncached_bytes = 0, outgrown = 0;
	struct use uses[HELD] = { 0 };

	allow(widest * (4 + next_random(&seed) % 20), 6 + next_random(&seed) % 60,
	      widest * 3 / 4 + next_random(&seed) % (2 * widest));
	for (int step = 0; step < 3000; step++) {
		const size_t count = 1 + next_random(&seed) % (step % 4 ? widest / 4 : widest);
		const size_t first = next_random(&seed) % span;
		struct use *const use = &uses[next_random(&seed) % HELD];
		bool uncached, beside_whole;

		omh_cache_put(use->cache, use->ref);
		*use = (struct use){ caches[next_random(&seed) % 2], NULL, count * PAGE };
		if (step % 16 == 0)
			release(first, count);
		uncached = fits(uses, use->length, false);
		beside_whole = fits(uses, use->length, true);
		uncached_regs++;
		uncached_bytes += (long)use->length;
		if (omh_cache_get(use->cache, page(first), use->length, 0, &use->ref)) {
			REQUIRE(!beside_whole);
			outgrown += uncached;
		}
	}
	/* The one exception: a reference keeps all of its registration, which may be the larger. */
	ck_assert_int_le(outgrown, uncached_regs / 20);
	ck_assert_int_le(mock.regs, uncached_regs);
	ck_assert_int_le(calls, FACTOR * uncached_regs);
	ck_assert_int_le(mock.total_bytes + mock.regs * FIXED_BYTES,
			 FACTOR * (uncached_bytes + uncached_regs * FIXED_BYTES));
	for (int i = 0; i < HELD; i++)
		omh_cache_put(uses[i].cache, uses[i].ref);
	ck_assert(!omh_cache_destroy(caches[0]) && !omh_cache_destroy(caches[1]));
}

START_TEST(held_windows_pin_no_more_than_they_ask_for)
{
	struct omh_ref *refs[64];

	for (size_t i = 0; i < 64; i++)
		refs[i] = get(14 * i, 16, 0);
	ck_assert_int_eq(mock.bytes, 64 * 16 * PAGE);
	for (size_t i = 0; i < 64; i++)
		put(refs[i]);
	for (size_t i = 0; i < 64; i++)
		ck_assert(hits(14 * i, 16, 0));
}

START_TEST(a_large_region_is_not_registered_again_for_a_small_neighbour)
{
	hits(0, 2000, 0);
	hits(1990, 20, 0);
	ck_assert_int_eq(mock.total_bytes, 2020 * PAGE);
	ck_assert(hits(0, 2000, 0) && hits(1990, 20, 0));
}

START_TEST(overlapping_buffers_hit_when_their_union_is_refused)
{
	struct omh_registrar registrar = mock_registrar;

	registrar.max_length = _i == 2 ? 40 * PAGE : 0;
	reopen((struct omh_cache_attr){ 0 }, registrar);
	allow(_i ? 1000 : 70, 1000, _i ? 40 : 1000);
	for (int round = 0; round < 100; round++)
		ck_assert(!try(0, 32, 0) && !try(28, 32, 0));
	ck_assert_int_eq(mock.regs, 2);
	ck_assert_int_eq(refusals, _i != 2);
}

START_TEST(a_request_that_cannot_fit_empties_the_cache_once_at_most)
{
	struct omh_registrar registrar = mock_registrar;

	registrar.max_length = _i ? 100 * PAGE : 0;
	reopen((struct omh_cache_attr){ 0 }, registrar);
	allow(100, 1000, 1000);
	for (int round = 0; round < 50; round++) {
		for (size_t i = 0; i < 20; i++)
			hits(2 * i, 1, 0);
		assert_error(try(100, 200, 0), ENOMEM, "this cache has");
	}
	/* A refusal is remembered for a second, which a busy machine may take. */
	ck_assert_uint_le(stats().evictions, _i ? 0 : 60);
}

static _Atomic uint64_t freed_at;

static void free_later(void)
{
	freed_at = omh_now() + 10 * OMH_MILLISECOND;
}

static int refuse_until_freed(void *addr, size_t length)
{
	return omh_now() < freed_at ? -ENOMEM : obey_limits(addr, length);
}

START_TEST(a_dereg_that_frees_later_does_not_empty_the_cache)
{
	allow(100, 1000, 1000);
	for (size_t i = 0; i < 100; i++)
		hits(2 * i, 1, 0);
	mock.on_dereg = free_later;
	mock.before_reg = refuse_until_freed;
	ck_assert_int_eq(try(500, 2, 0), 0);
	ck_assert_uint_eq(stats().evictions, 2);
}

START_TEST(a_full_registrar_is_seldom_asked_in_vain)
{
	allow(_i ? 100 : 10000, _i ? 10000 : 100, 1000);
	for (size_t i = 0; i < 2000; i++)
		hits(2 * i, 1, 0);
	ck_assert_int_le(refusals, 2000 / 10);
	allow(10000, 10000, 1000);
	for (size_t i = 0; i < 200; i++)
		hits(2 * i + 1, 1, 0);
	ck_assert_int_gt(registered(), 250);
}

START_TEST(another_cache_gives_way_if_its_registrar_consents)
{
	const bool consent = _i % 2, dead = _i / 2;
	struct omh_cache *const second = cache;
	struct omh_cache *const first =
		open_cache((struct omh_cache_attr){ 0 }, consent ? consenting() : mock_registrar);

	allow(100, 1000, 1000);
	cache = first;
	for (size_t i = 0; i < 160; i++)
		hits(i % 80, 1, 0);
	if (dead)
		release(0, 80);
	cache = second;
	if (!consent) {
		assert_error(try(200, 50, 0), ENOMEM, "other caches 320 KiB");
		ck_assert_int_eq(mock.deregs, 0);
		omh_cache_progress(first);
	}
	ck_assert_int_eq(try(200, 50, 0), 0);
	ck_assert_int_eq(omh_cache_destroy(first), 0);
}

static void dawdle(void)
{
	usleep(200);
}

static void *flush_and_dawdle(void *other)
{
	mock.on_dereg = dawdle;
	omh_cache_flush(other);
	return NULL;
}

START_TEST(a_get_waits_for_a_long_batch_of_deregs_in_any_cache)
{
	struct omh_cache *const mine = cache, *const other = _i ? new_cache(0, 0) : cache;
	pthread_t thread;

	allow(300, 1000, 1000);
	cache = other;
	for (size_t i = 0; i < 300; i++)
		hits(2 * i, 1, 0);
	cache = mine;
	REQUIRE(!pthread_create(&thread, NULL, flush_and_dawdle, other));
	while (!mock.deregs)
		usleep(100);
	ck_assert_int_eq(try(1000, 290, 0), 0);
	pthread_join(thread, NULL);
	ck_assert(other == mine || !omh_cache_destroy(other));
}

START_TEST(a_refusal_is_forgotten_once_the_like_succeeds)
{
	allow(100, 0, 1000);
	assert_error(try(0, 1, 0), ENOSPC, "refused");
	allow(100, 4, 1000);
	for (size_t i = 0; i < 8; i++)
		ck_assert_int_eq(try(2 * i, 1, 0), 0);
}

START_TEST(a_request_that_cannot_be_kept_beside_the_held_evicts_nothing)
{
	struct omh_ref *held;

	set_limits(0, 100 * PAGE);
	held = get(0, 60, 0);
	for (size_t i = 0; i < 40; i++)
		hits(100 + 2 * i, 1, 0);
	hits(500, 50, 0);
	ck_assert_uint_eq(stats().evictions, 0);
	put(held);
}

/* Each round keeps one page of a large region, which a release or a larger one then ends. */
START_TEST(what_references_keep_beyond_their_requests_stays_within_the_limit)
{
	struct omh_ref *held[20];

	set_limits(0, 300 * PAGE);
	for (size_t i = 0; i < 20; i++) {
		hits(0, 100 + (_i ? i : 0), 0);
		held[i] = get(0, 1, 0);
		if (!_i)
			release(50, 1);
		omh_cache_progress(cache);
		ck_assert_int_le(mock.bytes, (300 + 20) * PAGE);
	}
	for (size_t i = 0; i < 20; i++)
		put(held[i]);
}

static int refuse_large(void *addr, size_t length)
{
	return addr && length > 50 * PAGE ? -EFAULT : 0;
}

START_TEST(a_request_that_keeps_failing_is_made_room_for_once_at_most)
{
	struct omh_registrar registrar = mock_registrar;

	registrar.max_length = _i ? 50 * PAGE : 0;
	reopen((struct omh_cache_attr){ .max_bytes = 100 * PAGE }, registrar);
	mock.before_reg = refuse_large;
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; i < 60; i++)
			hits(2 * i, 1, 0);
		ck_assert_int_eq(try(500, 100, 0), -EFAULT);
	}
	ck_assert_uint_eq(stats().evictions, _i ? 0 : 60);
	mock.before_reg = NULL;
	ck_assert(!hits(500, 100, 0) && hits(500, 100, 0) == !_i &&
		  mock.bytes <= (long)(100 * PAGE));
}

static int two_keys(void *addr, size_t length)
{
	return addr && length && registered() >= 2 ? -ENOMEM : 0;
}

START_TEST(a_request_past_the_locked_memory_limit_may_only_lack_a_key)
{
	REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4 * PAGE, 4 * PAGE }));
	if (!getuid() && setuid(65534))
		puts("the locked-memory limit does not bind this user");
	mock.before_reg = two_keys;
	ck_assert(!try(0, 1, 0) && !try(2, 1, 0) && !try(10, 8, 0));
}

START_TEST(caches_share_one_budget_and_the_busy_one_gets_it)
{
	struct omh_cache *idle;

	setenv("OMH_MAX_BYTES", "400K", 1);
	mock_setup();
	reopen((struct omh_cache_attr){ 0 }, consenting());
	for (size_t i = 0; i < 400; i++)
		hits(i / 2, 1, 0);
	idle = cache;
	cache = new_cache(0, 0);
	for (size_t i = 0; i < 20 * 80; i++)
		hits(1000 + i % 80, 1, 0);
	ck_assert_int_le(mock.peak_bytes, (400 << 10) + PAGE);
	for (size_t i = 0; i < 80; i++)
		ck_assert(hits(1000 + i, 1, 0));
	ck_assert_int_eq(omh_cache_destroy(idle), 0);
	/* A program's own limit stands, as it did before there was a budget. */
	set_limits(0, 1000 * PAGE);
	ck_assert(!hits(0, 900, 0) && hits(0, 900, 0));
	mock_teardown();
}

/* Root is not bound by the limit, and a container may have no other user to become. */
static bool lock_at_most(size_t pages)
{
	REQUIRE(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ pages * PAGE, pages * PAGE }));
	if (omh_os_pin_limit() != SIZE_MAX || !setuid(65534))
		return true;
	puts("the locked-memory limit does not bind this user");
	return false;
}

START_TEST(ranks_divide_memory_but_only_a_users_locked_memory_limit)
{
	const size_t alone = omh_default_budget(0, 0).idle;

	setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "4", 1);
	setenv("OMPI_COMM_WORLD_RANK", "0", 1);
	ck_assert(omh_default_budget(0, 0).idle == alone / 4 || omh_os_pin_limit() != SIZE_MAX);
	if (!lock_at_most(16))
		return;
	ck_assert_uint_eq(omh_default_budget(0, 0).idle, 12 * PAGE);
	ck_assert_uint_eq(omh_default_budget(0, 0).total, 16 * PAGE);
	ck_assert_uint_eq(omh_default_budget(0, OMH_CACHE_WHOLE_LIMIT).idle, 16 * PAGE);
	ck_assert_uint_eq(omh_default_budget(OMH_REGISTRAR_USER_LIMIT, 0).idle, 3 * PAGE);
}

/* The windows are one or many, and in the buffers' cache or in another. */
START_TEST(windows_push_no_buffer_out_while_the_limit_has_room)
{
	const size_t windows = _i % 2 ? 35 : 1, each = 70 / windows;
	struct omh_cache *buffers, *other;
	struct omh_ref *held[35];

	if (!lock_at_most(100))
		return;
	setenv("OMH_MAX_BYTES", "", 1);
	mock_setup();
	reopen((struct omh_cache_attr){ 0 }, consenting());
	buffers = cache;
	other = open_cache((struct omh_cache_attr){ 0 }, consenting());
	for (size_t i = 0; i < 20; i++)
		hits(1000 + 2 * i, 1, 0);
	for (size_t i = 0; i < windows; i++)
		REQUIRE(!omh_cache_get(_i / 2 ? other : buffers, page(4 * i), each * PAGE, 0,
				       &held[i]));
	for (size_t i = 0; i < 90; i++)
		hits(1000 + 2 * (i % 30), 1, 0);
	ck_assert_int_eq(mock.regs, (long)windows + 30);
	for (size_t i = 0; i < 50; i++)
		hits(2000 + 2 * i, 1, 0);
	ck_assert_int_le(mock.peak_bytes, 100 * PAGE);
	/* Once they are idle, a quarter of the limit is left to others again. */
	for (size_t i = 0; i < windows; i++)
		omh_cache_put(_i / 2 ? other : buffers, held[i]);
	for (size_t i = 0; i < 50; i++)
		hits(3000 + 2 * i, 1, 0);
	ck_assert_int_le(mock.bytes, 76 * PAGE);
	ck_assert_int_eq(omh_cache_destroy(other), 0);
	mock_teardown();
}

/* One cache has a hot buffer, and another has regions that will not be used again. New buffers come
 * to either, or to a third. What runs out is the budget, or the registrar. */
START_TEST(dead_regions_of_any_cache_go_before_a_hot_one)
{
	const bool were_hit = _i % 2, by_registrar = _i / 2 % 2;
	const size_t small = 16 * PAGE, all = 400 * small;
	char *const hot = map_pages(64000, PROT_READ), *const dead = hot + all;
	char *fresh = dead + 2 * all;
	struct omh_cache *caches[3];
	long hot_misses = 0;
	char budget[24];

	snprintf(budget, sizeof(budget), "%zu", by_registrar ? 2 * all : all);
	setenv("OMH_MAX_BYTES", budget, 1);
	mock_setup();
	reopen((struct omh_cache_attr){ 0 }, consenting());
	allow((by_registrar ? all : 2 * all) / PAGE, 1000, all / PAGE);
	for (int i = 0; i < 3; i++)
		caches[i] = i ? open_cache((struct omh_cache_attr){ 0 }, consenting()) : cache;
	cache = caches[1];
	for (size_t i = 0; i < 400u << were_hit; i++)
		hits_at(dead + 2 * small * (i % 400), small);
	for (size_t step = 0; step < 300; step++) {
		cache = caches[0];
		hot_misses += !hits_at(hot, all / 4);
		cache = caches[_i / 4];
		for (size_t i = 0; i < 3; i++)
			hits_at(fresh += 2 * small, small);
	}
	ck_assert_int_eq(hot_misses, 1);
	ck_assert_int_le(mock.peak_bytes, all);
	cache = caches[0];
	ck_assert(!omh_cache_destroy(caches[1]) && !omh_cache_destroy(caches[2]));
	mock_teardown();
}

static void write_file(const char *root, const char *name, const char *text)
{
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	REQUIRE((file = fopen(path, "w")) && fputs(text, file) >= 0 && !fclose(file));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return status && where && type >= 0 ? remove(path) : -1;
}

START_TEST(a_control_groups_limit_is_the_least_on_its_path)
{
	char root[] = "/tmp/omh-groups-XXXXXX";

	REQUIRE(mkdtemp(root));
	ck_assert_uint_eq(omh_os_group_limit(root), SIZE_MAX);
	write_file(root, "proc/self/cgroup",
		   "5:cpu:/other\n4:memory:/slurm/job\n0::/job/step/task\n");
	write_file(root, "sys/fs/cgroup/job/step/task/memory.max", "max\n");
	write_file(root, "sys/fs/cgroup/other/memory.max", "1\n");
	ck_assert_uint_eq(omh_os_group_limit(root), SIZE_MAX);
	write_file(root, "sys/fs/cgroup/job/memory.max", "9000\n");
	ck_assert_uint_eq(omh_os_group_limit(root), 9000);
	write_file(root, "sys/fs/cgroup/memory.high", "8000\n");
	ck_assert_uint_eq(omh_os_group_limit(root), 8000);
	write_file(root, "sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "7000\n");
	ck_assert_uint_eq(omh_os_group_limit(root), 7000);
	write_file(root, "proc/self/cgroup",
		   "6:name=memory:/other\n4:cpu,memory,pids:/slurm/job\n");
	ck_assert_uint_eq(omh_os_group_limit(root), 7000);
	write_file(root, "sys/fs/cgroup/cpu,memory,pids/slurm/memory.limit_in_bytes", "6000\n");
	ck_assert_uint_eq(omh_os_group_limit(root), 6000);
	nftw(root, remove_entry, 8, FTW_DEPTH);
}

START_TEST(an_exact_get_neither_merges_nor_evicts)
{
	set_limits(2, 0);
	hits(0, 8, 0);
	ck_assert(!try(4, 8, OMH_GET_EXACT) && !try(100, 8, OMH_GET_EXACT));
	ck_assert_int_eq(mock.total_bytes, 24 * PAGE);
	allow(16, 1000, 1000);
	assert_error(try(100, 8, OMH_GET_EXACT), ENOMEM, "refused");
	ck_assert(hits(0, 8, 0) && hits(4, 8, 0));
	release(0, 1);
	ck_assert_int_eq(try(100, 8, OMH_GET_EXACT), 0);
}

START_TEST(at_the_cap_on_internal_memory_a_miss_evicts)
{
	const size_t stride = 16 * PAGE, count = 20000;
	char *const area = map_pages(count * 32, PROT_READ);
	struct omh_cache *first, *second;

	setenv("OMH_ARENA_MAX", _i ? "2M" : "256K", 1);
	mock_setup();
	first = cache;
	second = new_cache(0, 0);
	for (size_t i = 0; i < count; i++)
		hits_at(area + i * stride, 1);
	for (size_t i = 0; i < 10000; i++)
		hits_at(area + (count + i % 10 * 100) * stride, 1);
	ck_assert_uint_gt(stats().hits, 9000);
	omh_cache_flush(first);
	cache = second;
	ck_assert(!hits(0, 1, 0) && hits(0, 1, 0));
	ck_assert_int_eq(omh_cache_destroy(first), 0);
	mock_teardown();
}

static void *hold_two(void *last)
{
	struct omh_ref *refs[2];

	for (int i = 0; i < 2; i++)
		REQUIRE(!omh_cache_get(cache, last, 1, 0, &refs[i]));
	put(refs[0]);
	put(refs[1]);
	return NULL;
}

START_TEST(a_thread_takes_16_kib_at_most_in_a_full_cache)
{
	const size_t count = 131072;
	char *const area = map_pages(count, PROT_READ);
	uint64_t before;

	set_limits(0, SIZE_MAX);
	for (size_t i = 0; i < count; i++)
		hits_at(area + i * PAGE, 1);
	before = totals().arena_bytes;
	in_thread(hold_two, area + (count - 1) * PAGE);
	ck_assert_uint_le(totals().arena_bytes - before, 16 << 10);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "limits", true);

	tcase_add_loop_test(tests, random_work_at_random_limits_is_no_worse_than_uncached, 0, 24);
	tcase_add_test(tests, held_windows_pin_no_more_than_they_ask_for);
	tcase_add_test(tests, a_large_region_is_not_registered_again_for_a_small_neighbour);
	tcase_add_loop_test(tests, overlapping_buffers_hit_when_their_union_is_refused, 0, 3);
	tcase_add_loop_test(tests, a_request_that_cannot_fit_empties_the_cache_once_at_most, 0, 2);
	tcase_add_test(tests, a_dereg_that_frees_later_does_not_empty_the_cache);
	tcase_add_loop_test(tests, a_full_registrar_is_seldom_asked_in_vain, 0, 2);
	tcase_add_loop_test(tests, another_cache_gives_way_if_its_registrar_consents, 0, 4);
	tcase_add_loop_test(tests, a_get_waits_for_a_long_batch_of_deregs_in_any_cache, 0, 2);
	tcase_add_test(tests, a_refusal_is_forgotten_once_the_like_succeeds);
	tcase_add_test(tests, a_request_that_cannot_be_kept_beside_the_held_evicts_nothing);
	tcase_add_test(tests, a_request_past_the_locked_memory_limit_may_only_lack_a_key);
	tcase_add_loop_test(
		tests, what_references_keep_beyond_their_requests_stays_within_the_limit, 0, 2);
	tcase_add_loop_test(tests, a_request_that_keeps_failing_is_made_room_for_once_at_most, 0,
			    2);
	tcase_add_test(tests, an_exact_get_neither_merges_nor_evicts);
	tcase_add_test(tests, a_thread_takes_16_kib_at_most_in_a_full_cache);

	tests = add_case(suite, "budget", false);
	tcase_add_test(tests, caches_share_one_budget_and_the_busy_one_gets_it);
	tcase_add_test(tests, ranks_divide_memory_but_only_a_users_locked_memory_limit);
	tcase_add_loop_test(tests, windows_push_no_buffer_out_while_the_limit_has_room, 0, 4);
	tcase_add_loop_test(tests, dead_regions_of_any_cache_go_before_a_hot_one, 0, 12);
	tcase_add_test(tests, a_control_groups_limit_is_the_least_on_its_path);
	tcase_add_loop_test(tests, at_the_cap_on_internal_memory_a_miss_evicts, 0, 2);
}
