/* What a transport can ask of a cache beyond get and put, and the waits that must end. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "mock.h"

static void *hit_first_pages(void *count)
{
	REQUIRE(hits(0, (uintptr_t)count, 0));
	return NULL;
}

static bool comes_to_nothing_registered(void)
{
	for (int i = 0; i < 20000 && registered(); i++)
		usleep(1000);
	return !registered();
}

START_TEST(later_misses_give_back_what_several_threads_used)
{
	const size_t count = _i ? 2000 : 1;

	hits(0, count, 0);
	in_thread(hit_first_pages, (void *)count);
	release(0, count);
	for (size_t i = 0; i < (_i ? 1 : 70); i++)
		hits(3000 + 2 * i, 1, 0);
	ck_assert_int_eq(mock.deregs, 1);
}

START_TEST(the_librarys_thread_gives_freed_memory_back_also_after_a_fork)
{
	int status;

	reopen((struct omh_cache_attr){ .flags = OMH_CACHE_BACKGROUND }, consenting());
	if (_i && fork()) {
		ck_assert(wait(&status) > 0 && !status);
		return;
	}
	for (int round = 0; round < 3; round++) {
		hits(0, 4, 0);
		hits(0, 4, 0);
		release(1, 1);
		REQUIRE(comes_to_nothing_registered());
	}
	if (_i)
		_exit(0);
}

static bool was_woken(int fd)
{
	uint64_t count;

	return read(fd, &count, sizeof(count)) > 0 && count == 1;
}

START_TEST(a_descriptor_is_written_once_for_each_progress)
{
	const int fd = eventfd(0, EFD_NONBLOCK);

	reopen((struct omh_cache_attr){ .flags = OMH_CACHE_WAKE, .wake_fd = fd }, mock_registrar);
	if (!fork()) { /* the descriptor is not the child's to write */
		hits(0, 1, 0);
		release(0, 1);
		_exit(0);
	}
	wait(NULL);
	for (int round = 0; round < 3; round++) {
		hits(0, 1, 0);
		hits(2, 1, 0);
		release(9, 1);
		ck_assert(!was_woken(fd));
		release(0, 1);
		release(2, 1);
		ck_assert(was_woken(fd) && registered() == 2);
		omh_cache_progress(cache);
		ck_assert(!was_woken(fd) && !registered());
	}
}

static int hide(void *context, void *addr, size_t length, unsigned access, void **key)
{
	REQUIRE(!madvise(addr, length, MADV_DONTFORK));
	return mock_registrar.reg(context, addr, length, access, key);
}

static void show(void *context, void *key)
{
	const struct key was = *(struct key *)key;

	mock_registrar.dereg(context, key);
	REQUIRE(!madvise(was.start, was.length, MADV_DOFORK));
}

static void *flush(void *arg)
{
	omh_cache_flush(cache);
	return arg;
}

static void dawdle(void)
{
	usleep(20000);
}

START_TEST(a_child_can_read_every_buffer_that_is_not_in_use)
{
	struct omh_registrar registrar = consenting();
	struct omh_ref *held;
	pthread_t thread;
	int status;

	registrar.reg = hide;
	registrar.dereg = show;
	registrar.flags |= OMH_REGISTRAR_DONTFORK;
	reopen((struct omh_cache_attr){ 0 }, registrar);
	hits(0, 8, 0);
	hits(20, 1, 0);
	release(20, 1);
	held = get(6, 8, 0);
	if (_i) { /* another thread has taken the idle regions, and is in their dereg */
		hits(30, 1, 0);
		mock.on_dereg = dawdle;
		REQUIRE(!pthread_create(&thread, NULL, flush, NULL));
		while (mock.deregs < 2)
			usleep(100);
	}
	if (!fork())
		_exit(*page(0) + *page(20) + *page(30));
	ck_assert(!_i || !pthread_join(thread, NULL));
	ck_assert(wait(&status) > 0 && !status);
	ck_assert_int_eq(registered(), 1);
	put(held);
}

static sem_t in_dereg, may_return;

static void wait_for_callers_lock(void)
{
	mock.on_dereg = NULL;
	sem_post(&in_dereg);
	sem_wait(&may_return);
}

static int one_key(void *addr, size_t length)
{
	return addr && length && registered() ? -ENOMEM : 0;
}

START_TEST(nothing_waits_for_good_on_a_dereg_that_waits_for_the_caller)
{
	struct omh_ref *ref;
	pthread_t thread;

	hits(0, 1, 0);
	REQUIRE(!sem_init(&in_dereg, 0, 0) && !sem_init(&may_return, 0, 0));
	mock.before_reg = one_key;
	mock.on_dereg = wait_for_callers_lock;
	REQUIRE(!pthread_create(&thread, NULL, flush, NULL));
	sem_wait(&in_dereg);
	if (_i)
		assert_error(omh_cache_destroy(cache), EBUSY, "lock of the caller's");
	else
		assert_error(omh_cache_get(cache, page(5), 1, 0, &ref), ENOMEM, "refused");
	sem_post(&may_return);
	pthread_join(thread, NULL);
	ck_assert(!hits(5, 1, 0));
}

static void destroy_own_cache(void)
{
	assert_error(omh_cache_destroy(cache), EDEADLK, "own dereg");
}

START_TEST(a_dereg_cannot_destroy_its_cache)
{
	hits(0, 1, 0);
	mock.on_dereg = destroy_own_cache;
	ck_assert(!omh_cache_flush(cache) && mock.deregs == 1);
}

START_TEST(abandon_deregisters_what_is_held_and_its_put_is_harmless)
{
	struct omh_cache *const old = cache;
	struct omh_ref *const refs[] = { get(0, 1, 0), get(0, 1, 0), get(0, 1, 0), get(4, 1, 0) };

	release(4, 1);
	hits(8, 1, 0);
	ck_assert(!omh_cache_abandon(cache) && !registered());
	cache = new_cache(0, 0);
	hits(0, 1, 0);
	assert_error(omh_ref_check(refs[0]), ESTALE, "abandoned");
	for (int i = 0; i < COUNT(refs); i++)
		omh_cache_put(old, refs[i]);
	ck_assert(hits(0, 1, 0) && registered() == 1);
}

START_TEST(evict_takes_what_was_asked_and_no_held_region)
{
	struct omh_ref *const held = get(100, 1, 0);

	for (size_t i = 0; i < 10; i++)
		hits(2 * i, 1, 0);
	ck_assert(!omh_cache_evict(cache, 0) && registered() == 11);
	ck_assert(!omh_cache_evict(cache, 1) && registered() == 10);
	ck_assert(!omh_cache_evict(cache, 3 * PAGE) && registered() == 7);
	ck_assert(!omh_cache_evict(cache, SIZE_MAX) && registered() == 1);
	assert_error(omh_cache_evict(cache, 1), ENOENT, "idle");
	put(held);
}

START_TEST(a_reference_says_whether_it_is_fresh_and_is_one_for_its_registration)
{
	const struct omh_get_attr uncached = { .size = sizeof(uncached),
					       .flags = OMH_GET_UNCACHED };
	struct omh_ref *const ref = get(0, 4, 5), *const same = get(3, 1, 1), *own;

	ck_assert_ptr_eq(ref, same);
	put(same);
	hits(2, 8, 5);
	ck_assert_int_eq(omh_ref_check(ref), 0);
	release(0, 1);
	assert_error(omh_ref_check(ref), ESTALE, "released");
	put(ref);
	REQUIRE(!omh_cache_get_with(cache, page(0), 1, 0, &uncached, &own));
	assert_error(omh_ref_check(own), ENOTSUP, "not in the cache");
	put(own);
	assert_error(omh_ref_check(NULL), EINVAL, "null");
}

static struct omh_registration seen;

static int reg_with(void *context, const struct omh_registration *what, void **key)
{
	seen = *what;
	return mock_registrar.reg(context, what->addr, what->length, what->access, key);
}

START_TEST(reg_with_is_given_the_argument_the_alignment_and_the_extra_rights)
{
	const struct omh_get_attr attr = { .size = sizeof(attr), .argument = &seen };
	struct omh_registrar registrar = mock_registrar;
	struct omh_ref *ref;

	registrar.reg = NULL;
	registrar.reg_with = reg_with;
	registrar.alignment = 16 * PAGE;
	reopen((struct omh_cache_attr){ .extra_access = 1u << 20 }, registrar);
	ck_assert_int_eq(omh_cache_get_with(cache, page(100), 1, 4, &attr, &ref), 0);
	ck_assert(seen.argument == &seen && seen.access == (4 | 1u << 20) && seen.dmabuf_fd == -1 &&
		  !seen.device);
	ck_assert(!((uintptr_t)seen.addr % (16 * PAGE)) && seen.length == 16 * PAGE);
	put(ref);
}

static const struct {
	struct omh_cache_attr attr;
	uint64_t flags;
	size_t alignment;
	const char *words;
} wrong[] = {
	{ .attr.flags = 1u << 9, .words = "unknown flags" },
	{ .attr.flags = OMH_CACHE_BACKGROUND, .words = "OMH_REGISTRAR_DEREG_ANYWHERE" },
	{ .attr = { .flags = OMH_CACHE_WAKE, .wake_fd = -1 }, .words = "non-blocking" },
	{ .attr.extra_access = 1, .words = "four rights" },
	{ .flags = 1u << 9, .words = "unknown flags" },
	{ .flags = OMH_REGISTRAR_DONTFORK, .words = "OMH_REGISTRAR_DEREG_ANYWHERE" },
	{ .flags = OMH_REGISTRAR_DMABUF, .words = "reg_with" },
	{ .alignment = 3000, .words = "power of two" },
};

START_TEST(a_wrong_attribute_is_named)
{
	struct omh_registrar registrar = mock_registrar;
	struct omh_cache_attr attr = wrong[_i].attr;
	struct omh_cache *none;

	attr.size = sizeof(attr);
	attr.registrar = &registrar;
	registrar.flags = wrong[_i].flags;
	registrar.alignment = wrong[_i].alignment;
	assert_error(omh_cache_create(&attr, &none), EINVAL, wrong[_i].words);
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "transport", true);

	tcase_add_loop_test(tests, later_misses_give_back_what_several_threads_used, 0, 2);
	tcase_add_loop_test(tests, the_librarys_thread_gives_freed_memory_back_also_after_a_fork, 0,
			    2);
	tcase_add_test(tests, a_descriptor_is_written_once_for_each_progress);
	tcase_add_loop_test(tests, a_child_can_read_every_buffer_that_is_not_in_use, 0, 2);
	tcase_add_loop_test(tests, nothing_waits_for_good_on_a_dereg_that_waits_for_the_caller, 0,
			    2);
	tcase_add_test(tests, a_dereg_cannot_destroy_its_cache);
	tcase_add_test(tests, abandon_deregisters_what_is_held_and_its_put_is_harmless);
	tcase_add_test(tests, evict_takes_what_was_asked_and_no_held_region);
	tcase_add_test(tests, a_reference_says_whether_it_is_fresh_and_is_one_for_its_registration);
	tcase_add_test(tests, reg_with_is_given_the_argument_the_alignment_and_the_extra_rights);
	tcase_add_loop_test(tests, a_wrong_attribute_is_named, 0, COUNT(wrong));
}
