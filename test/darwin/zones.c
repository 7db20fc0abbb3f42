/* The zone hooks and the self-test, against zone tables of each version. */
#include "model.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/registrars/suite.h"

enum {
	SIZE = 5008,
	NEWEST = 16
};

static void expect_block(const struct events *events, const void *block, unsigned flags)
{
	ck_assert_uint_eq(events->count, block != NULL);
	if (block)
		ck_assert(events->start == (uintptr_t)block && events->length == SIZE &&
			  events->flags == (OMH_EVENT_MALLOC | flags));
}

/* Since the last call: one block event each, and one bracket round the freed block's pages. */
static void expect(const void *freed, const void *allocated)
{
	uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)freed & -page;

	expect_block(&record.frees, freed, allocated ? OMH_EVENT_PRECAUTION : 0);
	expect_block(&record.allocations, allocated, 0);
	ck_assert_uint_eq(record.pages.count, freed != NULL);
	ck_assert_uint_eq(record.releases, freed != NULL);
	if (freed)
		ck_assert(record.pages.start == start &&
			  record.pages.flags == OMH_EVENT_PRECAUTION &&
			  start + record.pages.length ==
				  (((uintptr_t)freed + SIZE + page - 1) & -page));
	ck_assert(!record.brackets && !record.unbracketed);
	record = (struct record){ 0 };
}

static void *gives(void *block)
{
	ck_assert_ptr_nonnull(block);
	expect(NULL, block);
	return block;
}

static void expect_sweep(void)
{
	ck_assert(record.releases == 1 && !record.unbracketed && !record.brackets);
	record = (struct record){ 0 };
}

static void use_every_slot(malloc_zone_t *zone)
{
	void *block = gives(zone->malloc(zone, SIZE - 1)), *batch[3] = { NULL };

	gives(zone->calloc(zone, 1, SIZE));
	gives(zone->valloc(zone, SIZE));
	gives(zone->realloc(zone, NULL, SIZE));
	ck_assert_ptr_null(zone->malloc(zone, SIZE_MAX));
	zone->free(zone, NULL);
	expect(NULL, NULL);
	zone->free(zone, block);
	expect(block, NULL);
	model_free(block);
	expect(block, NULL);
	expect(block, zone->realloc(zone, block, SIZE));

	ck_assert_uint_eq(zone->batch_malloc(zone, SIZE, batch, 3), 2);
	ck_assert_uint_eq(record.allocations.count, 2);
	zone->batch_free(zone, batch, 3);
	ck_assert(record.frees.count == 2 && record.releases == 2 && !record.unbracketed);
	record = (struct record){ 0 };

	if (zone->version >= 5)
		gives(zone->memalign(zone, ALIGN, SIZE));
	if (zone->version >= 6) {
		zone->free_definite_size(zone, block, SIZE);
		expect(block, NULL);
	}
	if (zone->version >= 8) {
		ck_assert_uint_eq(zone->pressure_relief(zone, 7), 8);
		expect_sweep();
	}
	if (zone->version >= 13) {
		zone->try_free_default(zone, block);
		expect(block, NULL);
	}
	if (zone->version >= 15)
		gives(zone->malloc_with_options(zone, ALIGN, SIZE, OPTIONS));
	if (zone->version >= 16) {
		gives(zone->malloc_type_malloc(zone, SIZE, TYPE));
		gives(zone->malloc_type_calloc(zone, 1, SIZE, TYPE));
		gives(zone->malloc_type_memalign(zone, ALIGN, SIZE, TYPE));
		gives(zone->malloc_type_malloc_with_options(zone, ALIGN, SIZE, OPTIONS, TYPE));
		expect(block, zone->malloc_type_realloc(zone, block, SIZE, TYPE));
	}
}

static void destroy(malloc_zone_t *zone)
{
	malloc_zone_unregister(zone);
	zone->destroy(zone);
	ck_assert_uint_eq(record.destroyed, 1);
	expect_sweep();
}

START_TEST(each_slot_of_each_version_reports_once)
{
	malloc_zone_t *zone = model_zone(_i, NULL);

	open_with(zone);
	use_every_slot(zone);
	ck_assert_pstr_eq(omh_memory_darwin.self_test(), NULL);
	record = (struct record){ 0 };
	destroy(zone);
}
END_TEST

START_TEST(the_nano_zone_and_its_helper_report_once)
{
	malloc_zone_t *helper = model_zone(_i, NULL), *nano = model_zone(_i, helper);

	malloc_zone_register(nano);
	open_with(helper);
	use_every_slot(nano);
	use_every_slot(helper);
	ck_assert_pstr_eq(omh_memory_darwin.self_test(), NULL);
}
END_TEST

START_TEST(a_zone_that_came_unannounced_is_patched_before_caching)
{
	malloc_zone_t *zone = model_zone(_i, NULL);

	open_with(model_zone(NEWEST, NULL));
	malloc_zone_register(zone);
	ck_assert(omh_memory_darwin.admit(4096, 4096));
	use_every_slot(zone);
}
END_TEST

static void *slab;

static void free_with_slab(malloc_zone_t *zone, void *block)
{
	(void)zone, (void)block;
	model_free(slab);
}

START_TEST(a_second_block_freed_within_a_free_has_its_own_bracket)
{
	malloc_zone_t *base = model_zone(NEWEST, NULL), *zone = model_zone(4, NULL);

	MODEL_EDIT(zone, zone->free = free_with_slab);
	malloc_zone_register(base);
	open_with(zone);
	slab = base->malloc(base, 1 << 20);
	model_free(zone->malloc(zone, SIZE));
	ck_assert(record.pages.count == 2 && record.releases == 1 && !record.unbracketed);
	ck_assert(record.pages.flags & OMH_EVENT_IN_ALLOCATOR);
}
END_TEST

START_TEST(null_slots_stay_null)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL);

	MODEL_EDIT(zone, zone->batch_free = NULL, zone->try_free_default = NULL);
	open_with(zone);
	ck_assert(!zone->batch_free && !zone->try_free_default && !zone->claimed_address);
	ck_assert_pstr_eq(omh_memory_darwin.self_test(), NULL);
}
END_TEST

START_TEST(the_table_is_protected_again)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL);

	open_with(zone);
	*(volatile unsigned *)&zone->version = 0;
}
END_TEST

START_TEST(a_copy_of_a_patched_zone_works)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL), *copy = model_zone(NEWEST, NULL);
	malloc_zone_t *other = model_zone(4, NULL);

	MODEL_EDIT(other, other->size = NULL, other->free = NULL);
	open_with(other);
	malloc_zone_unregister(other);
	open_with(zone);
	MODEL_EDIT(copy, *copy = *zone);
	use_every_slot(copy);
	open_with(copy);
	use_every_slot(copy);
}
END_TEST

START_TEST(closed_hooks_only_forward)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL);

	open_with(zone);
	omh_memory_darwin.close();
	model_free(zone->realloc(zone, zone->malloc(zone, 1), SIZE));
	zone->pressure_relief(zone, 0);
	ck_assert_uint_eq(record.releases, 3);
	ck_assert(!record.pages.count && !record.frees.count && !record.allocations.count);
	record = (struct record){ 0 };
	ck_assert_pstr_eq(omh_memory_darwin.open(), NULL);
	use_every_slot(zone);
}
END_TEST

START_TEST(frees_invalidate_with_nobody_listening)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL);

	omh_hook_audience = 0;
	open_with(zone);
	model_free(zone->malloc(zone, 1));
	ck_assert(record.releases == 1 && !record.unbracketed && !record.allocations.count);
}
END_TEST

static void expect_reason(const char *reason, const char *cause)
{
	ck_assert_msg(reason && strstr(reason, cause), "%s", reason ? reason : "no reason");
}

START_TEST(it_declines_what_it_cannot_see)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL), *future = model_zone(NEWEST + 1, NULL);

	expect_reason(omh_memory_darwin.open(), "cannot be listed");
	malloc_zone_register(future);
	expect_reason(omh_memory_darwin.open(), "newer than this library");
	malloc_zone_unregister(future);
	malloc_zone_register(zone);
	model.no_unprotecting = true;
	expect_reason(omh_memory_darwin.open(), "cannot be made writable");
	model = (struct model){ .no_interposing = true };
	ck_assert_pstr_eq(omh_memory_darwin.open(), NULL);
	expect_reason(omh_memory_darwin.self_test(), "did not interpose");
	model = (struct model){ .foreign_allocator = true };
	expect_reason(omh_memory_darwin.self_test(), "without going through a malloc zone");
	model.stack = 8192;
	ck_assert(omh_memory_darwin.admit(4096, 4096) && !omh_memory_darwin.admit(4096, 8192));
	ck_assert_ptr_null(model.lost);
}
END_TEST

START_TEST(displaced_hooks_stop_caching)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL), before = *zone;

	open_with(zone);
	MODEL_EDIT(zone, zone->try_free_default = before.try_free_default);
	ck_assert(!omh_memory_darwin.admit(4096, 4096));
	expect_reason(model.lost, "replaced the hooks");
}
END_TEST

static malloc_zone_t *nano_zone, nano_table;

/* As libmalloc does in each child, before the program's handlers run. */
static void rewrite_nano_zone(void)
{
	MODEL_EDIT(nano_zone, nano_zone->malloc = nano_table.malloc,
		   nano_zone->free = nano_table.free, nano_zone->realloc = nano_table.realloc,
		   nano_zone->free_definite_size = nano_table.free_definite_size,
		   nano_zone->try_free_default = NULL);
}

enum {
	FORK_WHILE_OPEN,
	FORK_WHILE_CLOSED,
	FORK_WHILE_DISPLACED,
	FORK_CASES
};

START_TEST(a_child_hooks_the_nano_zone_again_unless_a_library_had_it)
{
	int status;

	nano_zone = model_zone(NEWEST, NULL);
	nano_table = *nano_zone;
	pthread_atfork(NULL, NULL, rewrite_nano_zone);
	open_with(nano_zone);
	if (_i == FORK_WHILE_CLOSED)
		omh_memory_darwin.close();
	if (_i == FORK_WHILE_DISPLACED)
		MODEL_EDIT(nano_zone, nano_zone->valloc = nano_table.valloc);
	if (!fork()) {
		if (_i == FORK_WHILE_CLOSED && omh_memory_darwin.open())
			_exit(1);
		if (!omh_memory_darwin.admit(4096, 4096))
			_exit(2);
		model_free(nano_zone->malloc(nano_zone, SIZE));
		_exit(record.releases == 1 && !record.unbracketed ? 0 : 3);
	}
	ck_assert(wait(&status) > 0 && WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), _i == FORK_WHILE_DISPLACED ? 2 : 0);
}
END_TEST

/* libmalloc's malloc_zone_unregister leaves the zone to its maker, who need not call destroy. */
START_TEST(a_fork_leaves_an_unregistered_zone_alone)
{
	malloc_zone_t *zone = model_zone(NEWEST, NULL);
	int status;

	open_with(model_zone(NEWEST, NULL));
	open_with(zone);
	malloc_zone_unregister(zone);
	omh_darwin_protect(zone, 1, PROT_NONE);
	if (!fork())
		_exit(!omh_memory_darwin.admit(4096, 4096));
	ck_assert(wait(&status) > 0 && status == 0);
}
END_TEST

START_TEST(one_zone_too_many_stops_caching)
{
	for (int i = 0; i < 256; i++)
		open_with(model_zone(NEWEST, NULL));
	malloc_zone_register(model_zone(NEWEST, NULL));
	ck_assert(!omh_memory_darwin.admit(4096, 4096));
	expect_reason(model.lost, "more than 256");
}
END_TEST

/* More zones in all than there are places for. */
static void *churn(void *shared)
{
	for (unsigned i = 0; i < 200; i++) {
		malloc_zone_t *zone = model_zone(i % (NEWEST + 1), NULL);

		malloc_zone_register(zone);
		ck_assert(omh_memory_darwin.admit(4096, 4096));
		use_every_slot(shared);
		void *block = gives(zone->malloc(zone, SIZE));

		zone->free(zone, block);
		expect(block, NULL);
		destroy(zone);
	}
	return NULL;
}

START_TEST(zones_come_and_go_in_several_threads)
{
	malloc_zone_t *shared = model_zone(NEWEST, NULL);
	pthread_t threads[3];

	open_with(shared);
	for (int i = 0; i < 3; i++)
		ck_assert(!pthread_create(&threads[i], NULL, churn, shared));
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("darwin model");

	tcase_add_loop_test(tests, each_slot_of_each_version_reports_once, 0, NEWEST + 1);
	tcase_add_loop_test(tests, the_nano_zone_and_its_helper_report_once, 0, NEWEST + 1);
	tcase_add_loop_test(tests, a_zone_that_came_unannounced_is_patched_before_caching, 0,
			    NEWEST + 1);
	tcase_add_test(tests, a_second_block_freed_within_a_free_has_its_own_bracket);
	tcase_add_test(tests, null_slots_stay_null);
	tcase_add_test_raise_signal(tests, the_table_is_protected_again, SIGSEGV);
	tcase_add_test(tests, a_copy_of_a_patched_zone_works);
	tcase_add_test(tests, closed_hooks_only_forward);
	tcase_add_test(tests, frees_invalidate_with_nobody_listening);
	tcase_add_test(tests, it_declines_what_it_cannot_see);
	tcase_add_test(tests, displaced_hooks_stop_caching);
	tcase_add_loop_test(tests, a_child_hooks_the_nano_zone_again_unless_a_library_had_it, 0,
			    FORK_CASES);
	tcase_add_test(tests, a_fork_leaves_an_unregistered_zone_alone);
	tcase_add_test(tests, one_zone_too_many_stops_caching);
	tcase_add_test(tests, zones_come_and_go_in_several_threads);
	add_call_tests(tests);
	return run_tests("darwin", tests);
}
