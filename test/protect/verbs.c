/* The cache beneath verbs, preloaded into a plain verbs program. verbs.sh links it to the mock. */
#include <check.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock_verbs.h"

#define SIZE ((size_t)256 << 10)
#define LOCAL IBV_ACCESS_LOCAL_WRITE
#define REMOTE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define PROXIES 65536

static struct ibv_context context, other_context;
static struct ibv_pd pd = { .context = &context }, other_pd = { .context = &other_context };
static char *buffer;

static char *map(void)
{
	char *start = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(start, MAP_FAILED);
	return start;
}

static void set_up(void)
{
	ck_assert_int_eq(madvise(mock, sizeof(*mock), MADV_REMOVE), 0);
	buffer = map();
}

static struct ibv_mr *hold(struct ibv_pd *in, char *start, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(in, start, length, access);

	ck_assert_ptr_nonnull(mr);
	ck_assert(mr->addr == start && mr->length == length && mr->pd == in);
	ck_assert(mock->regions[mr->lkey].is_live && mock->regions[mr->lkey].mr.pd == in);
	return mr;
}

/* The key of one use. */
static uint32_t use(struct ibv_pd *in, char *start, unsigned access)
{
	struct ibv_mr *mr = hold(in, start, SIZE, access);
	const uint32_t key = mr->lkey;

	ck_assert_int_eq(ibv_dereg_mr(mr), 0);
	return key;
}

START_TEST(callers_share_a_key_but_each_has_its_own_range)
{
	struct ibv_mr *whole = (ibv_reg_mr)(&pd, buffer, SIZE, LOCAL);
	struct ibv_mr *part = hold(&pd, buffer + 5, 100, LOCAL);
	struct ibv_mr *third = (ibv_reg_mr_iova)(&pd, buffer, 9, (uintptr_t)buffer, LOCAL);

	ck_assert(whole->length == SIZE && third->length == 9 && part->lkey == whole->lkey);
	ck_assert_uint_eq(mock->registered, 1);
	ck_assert_uint_ne(use(&other_pd, buffer, LOCAL), whole->lkey);
}
END_TEST

START_TEST(a_release_ends_the_hits)
{
	const uint32_t key = use(&pd, buffer, LOCAL);

	ck_assert_uint_eq(use(&pd, buffer, LOCAL), key);
	ck_assert_int_eq(syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED), 0);
	ck_assert_uint_ne(use(&pd, buffer, LOCAL), key);
}
END_TEST

START_TEST(freed_memory_is_unpinned_with_no_further_call)
{
	use(&pd, buffer, LOCAL);
	ck_assert_uint_eq(mock->live, 1);
	munmap(buffer, SIZE);
	while (mock->live) /* or until the test's time is up */
		usleep(1000);
}
END_TEST

START_TEST(a_remote_right_is_exact_and_ends_with_dereg)
{
	struct ibv_mr *mr = hold(&pd, buffer + 5, 100, REMOTE);

	ck_assert_uint_eq(mock->regions[mr->rkey].mr.length, 100);
	ck_assert_int_eq(ibv_dereg_mr(mr), 0);
	ck_assert_uint_eq(mock->live, 0);
}
END_TEST

START_TEST(remote_rights_are_cached_if_asked)
{
	setenv("OPAL_MEMHOOKS_VERBS_REMOTE", " Yes", 1);
	ck_assert_uint_eq(use(&pd, buffer, REMOTE), 1);
	ck_assert_uint_eq(use(&pd, buffer, REMOTE), 1);
	ck_assert(!ibv_reg_mr(&pd, buffer, SIZE, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
}
END_TEST

START_TEST(relaxed_ordering_is_kept_apart)
{
	const unsigned relaxed = LOCAL | IBV_ACCESS_RELAXED_ORDERING;
	const uint32_t key = use(&pd, buffer, relaxed);

	ck_assert_uint_eq(mock->regions[key].access, relaxed);
	ck_assert_uint_eq(mock->regions[use(&pd, buffer, LOCAL)].access, LOCAL);
	ck_assert_uint_eq(use(&pd, buffer, relaxed), key);
}
END_TEST

static const unsigned uncacheable[] = { IBV_ACCESS_MW_BIND, IBV_ACCESS_ZERO_BASED,
					IBV_ACCESS_ON_DEMAND, 1u << 21 };

START_TEST(other_flags_are_passed_on)
{
	const uint32_t cached = use(&pd, buffer, LOCAL);
	const uint32_t key = use(&pd, buffer, LOCAL | uncacheable[_i]);

	ck_assert(key != cached && !mock->regions[key].is_live);
	ck_assert_uint_eq(mock->regions[key].access, LOCAL | uncacheable[_i]);
}
END_TEST

START_TEST(another_address_and_errors_are_passed_on)
{
	use(&pd, buffer, LOCAL);
	ck_assert_uint_eq(mock->regions[ibv_reg_mr_iova(&pd, buffer, SIZE, 64, LOCAL)->lkey].iova,
			  64);
	ck_assert(!ibv_reg_mr(&pd, buffer, 0, LOCAL) && errno == EINVAL);
	ck_assert(!ibv_reg_mr(&pd, NULL, SIZE, LOCAL) && errno == EFAULT);
}
END_TEST

/* To the host, a GPU's memory is a reservation with no access, which is freed with no munmap. */
START_TEST(a_device_pointer_is_not_cached)
{
	char *device = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_uint_eq(use(&pd, device, LOCAL), 1);
	ck_assert_uint_eq(mock->live, 0);
	ck_assert_uint_eq(use(&pd, device, LOCAL), 2);
}
END_TEST

START_TEST(idle_regions_make_way_for_what_is_passed_on)
{
	mock->limit = SIZE;
	use(&other_pd, buffer, LOCAL);
	hold(&pd, map(), SIZE, REMOTE);
	ck_assert(!ibv_reg_mr(&pd, buffer, SIZE, LOCAL) && errno == ENOMEM);
}
END_TEST

START_TEST(rereg_leaves_other_users_alone)
{
	struct ibv_mr *mr = hold(&pd, buffer, SIZE, LOCAL), *other = hold(&pd, buffer, SIZE, LOCAL);
	char *elsewhere = map();

	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, elsewhere, 0, 0),
			 IBV_REREG_MR_ERR_INPUT);
	ck_assert_uint_eq(mr->lkey, other->lkey);
	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, REMOTE), 0);
	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, elsewhere, 8, 0),
			 0);
	ck_assert(mr->addr == elsewhere && mock->regions[mr->lkey].mr.addr == elsewhere);
	ck_assert_uint_eq(mock->regions[mr->lkey].access, REMOTE);
	ck_assert(mock->regions[other->lkey].is_live && mock->live == 2);
	ck_assert(!ibv_dereg_mr(mr) && !ibv_dereg_mr(other) && !ibv_dealloc_pd(&pd));
}
END_TEST

START_TEST(a_domain_goes_once_its_regions_have)
{
	struct ibv_mr *mr = hold(&pd, buffer, SIZE, LOCAL);
	const uint32_t key = mr->lkey;

	use(&pd, map(), LOCAL | IBV_ACCESS_RELAXED_ORDERING);
	ck_assert_int_eq(ibv_dealloc_pd(&pd), EBUSY);
	ck_assert(mock->regions[key].is_live);
	ck_assert(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(&pd));
	/* A new domain at the same address inherits nothing. */
	ck_assert_uint_ne(use(&pd, buffer, LOCAL), key);
	ibv_unimport_pd(&pd);
	ck_assert_uint_eq(mock->live, 0);
}
END_TEST

START_TEST(closing_a_device_leaves_nothing_to_deregister_later)
{
	const uint32_t other = use(&other_pd, buffer, LOCAL);

	hold(&pd, buffer, SIZE, LOCAL);
	use(&pd, map(), LOCAL);
	ck_assert_int_eq(ibv_close_device(&context), 0);
	ck_assert(mock->live == 1 && mock->regions[other].is_live);
}
END_TEST

START_TEST(a_child_never_touches_its_parents_keys)
{
	struct ibv_mr *mr = hold(&pd, buffer, SIZE, LOCAL);
	const uint32_t key = mr->lkey;
	const pid_t child = fork();
	int status;

	if (!child)
		exit(ibv_dereg_mr(mr) || ibv_reg_mr(&pd, buffer, SIZE, LOCAL)->lkey == key ||
		     ibv_close_device(&context));
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert(mock->regions[key].is_live && mock->live == 1);
}
END_TEST

/* Or the child would find a hole where a buffer had once been registered. */
START_TEST(idle_regions_that_hide_pages_go_before_a_fork)
{
	pid_t child;
	int status;

	mock->hides_pages = true;
	use(&pd, buffer, LOCAL);
	child = fork();
	if (!child)
		_exit((int)mock->live);
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

START_TEST(past_the_last_proxy_regions_are_real)
{
	for (int i = 0; i < PROXIES; i++)
		ibv_reg_mr(&pd, buffer, SIZE, LOCAL);
	ck_assert_uint_eq(mock->registered, 1);
	ck_assert_uint_eq(use(&pd, buffer, LOCAL), 2);
	ck_assert_uint_eq(mock->live, 1);
}
END_TEST

/* Gives a message if something is wrong. Check's own assertions are too slow for this loop. */
static void *churn(void *own)
{
	struct ibv_pd own_pd = { .context = &context };
	uint32_t released = 0;

	for (size_t round = 1; round <= 20000; round++) {
		struct ibv_mr *shared = ibv_reg_mr(&pd, buffer, round, LOCAL);
		struct ibv_mr *mr = ibv_reg_mr(round % 500 ? &pd : &own_pd, own, SIZE, LOCAL);

		if (shared->length != round || shared->addr != buffer || mr->addr != own)
			return "two callers had one proxy";
		if (mr->lkey <= released || !mock->regions[mr->lkey].is_live ||
		    !mock->regions[shared->lkey].is_live)
			return "a key was stale, or was deregistered in use";
		if (round % 50 == 0) {
			released = mr->lkey;
			madvise(own, SIZE, MADV_DONTNEED);
		}
		if (ibv_dereg_mr(mr) || ibv_dereg_mr(shared) ||
		    (round % 500 == 0 && ibv_dealloc_pd(&own_pd)))
			return "teardown failed";
	}
	return NULL;
}

START_TEST(threads_register_release_and_close_at_once)
{
	pthread_t threads[4];
	void *wrong;

	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, map()), 0);
	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], &wrong);
		ck_assert_msg(!wrong, "%s", (char *)wrong);
	}
	ck_assert_int_eq(ibv_dealloc_pd(&pd), 0);
	ck_assert_uint_eq(mock->live, 0);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("the cache beneath verbs");
	TCase *tests = tcase_create("plain program");
	SRunner *runner = srunner_create(suite);

	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_set_timeout(tests, 120);
	tcase_add_test(tests, callers_share_a_key_but_each_has_its_own_range);
	tcase_add_test(tests, a_release_ends_the_hits);
	tcase_add_test(tests, freed_memory_is_unpinned_with_no_further_call);
	tcase_add_test(tests, a_remote_right_is_exact_and_ends_with_dereg);
	tcase_add_test(tests, remote_rights_are_cached_if_asked);
	tcase_add_test(tests, relaxed_ordering_is_kept_apart);
	tcase_add_loop_test(tests, other_flags_are_passed_on, 0,
			    sizeof(uncacheable) / sizeof(*uncacheable));
	tcase_add_test(tests, another_address_and_errors_are_passed_on);
	tcase_add_test(tests, a_device_pointer_is_not_cached);
	tcase_add_test(tests, idle_regions_make_way_for_what_is_passed_on);
	tcase_add_test(tests, rereg_leaves_other_users_alone);
	tcase_add_test(tests, a_domain_goes_once_its_regions_have);
	tcase_add_test(tests, closing_a_device_leaves_nothing_to_deregister_later);
	tcase_add_test(tests, a_child_never_touches_its_parents_keys);
	tcase_add_test(tests, idle_regions_that_hide_pages_go_before_a_fork);
	tcase_add_test(tests, past_the_last_proxy_regions_are_real);
	tcase_add_test(tests, threads_register_release_and_close_at_once);
	suite_add_tcase(suite, tests);
	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_NORMAL);
	return srunner_ntests_failed(runner) != 0;
}
