/*
 * The cache beneath verbs, preloaded into a plain verbs program. verbs.sh runs it on the mock, and
 * in the guest on real libraries and a real kernel.
 */
#include <check.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "verbs_commands.h"

#define SIZE ((size_t)256 << 10)
#define LOCAL IBV_ACCESS_LOCAL_WRITE
#define REMOTE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define LIVE_MAX 256

/* What the kernel was asked for. It is shared across fork, as a device is. */
static struct books {
	_Atomic unsigned registered, live;
	_Atomic size_t pinned;
	size_t limit; /* on pinned, if not 0 */
	bool hides_pages;
	struct region {
		struct ibv_mr *_Atomic mr;
		_Atomic uint32_t key;
		unsigned number, access;
		uint64_t iova;
		size_t length;
	} regions[LIVE_MAX];
} * books;

static struct ibv_context *context, *other_context;
static struct ibv_pd *pd, *other_pd;
static char *buffer;

int ibv_cmd_reg_mr(struct ibv_pd *in, void *addr, size_t length, uint64_t iova, int access,
		   struct ibv_mr *mr, void *command, size_t command_size, void *response,
		   size_t response_size)
{
	__typeof__(ibv_cmd_reg_mr) *next = dlsym(RTLD_NEXT, __func__);
	struct region *region = books->regions;
	int error;

	if (books->limit && books->pinned + length > books->limit)
		return errno = ENOMEM;
	if (books->hides_pages)
		madvise(addr, length, MADV_DONTFORK);
	error = next(in, addr, length, iova, access, mr, command, command_size, response,
		     response_size);
	/* The cache's trial of whether pages are hidden has no rights, and stays out of the books.
	 */
	if (error || !access)
		return error;
	while (!atomic_compare_exchange_strong(&region->mr, &(struct ibv_mr *){ NULL }, mr))
		if (++region == books->regions + LIVE_MAX)
			abort();
	region->number = ++books->registered;
	region->access = (unsigned)access;
	region->iova = iova;
	region->length = length;
	region->key = mr->lkey;
	books->live++;
	books->pinned += length;
	return 0;
}

/* NULL unless the key is live. */
static struct region *region_of(uint32_t key)
{
	for (struct region *region = books->regions; region < books->regions + LIVE_MAX; region++)
		if (region->key == key)
			return region;
	return NULL;
}

int ibv_cmd_dereg_mr(struct ibv_mr *mr)
{
	__typeof__(ibv_cmd_dereg_mr) *next = dlsym(RTLD_NEXT, __func__);
	struct region *region = region_of(mr->lkey);
	int error;

	if (!region)
		return next(mr);
	region->key = 0;
	error = next(mr);
	books->pinned -= region->length;
	region->mr = NULL;
	books->live--;
	return error;
}

static char *map(void)
{
	char *start = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(start, MAP_FAILED);
	return start;
}

static void set_up(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	ck_assert_msg(list && *list, "there is no RDMA device");
	books = mmap(NULL, sizeof(*books), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	pd = ibv_alloc_pd(context = ibv_open_device(*list));
	other_pd = ibv_alloc_pd(other_context = ibv_open_device(*list));
	buffer = map();
}

static struct ibv_mr *hold(struct ibv_pd *in, char *start, size_t length, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(in, start, length, access);

	ck_assert_ptr_nonnull(mr);
	ck_assert(mr->addr == start && mr->length == length && mr->pd == in);
	ck_assert(region_of(mr->lkey) && region_of(mr->lkey)->mr->pd == in);
	return mr;
}

/* Which registration served one use, counting from 1. */
static unsigned use(struct ibv_pd *in, char *start, unsigned access)
{
	struct ibv_mr *mr = hold(in, start, SIZE, access);
	const unsigned number = region_of(mr->lkey)->number;

	ck_assert_int_eq(ibv_dereg_mr(mr), 0);
	return number;
}

START_TEST(each_way_to_register_hits_and_has_its_own_range)
{
	ck_assert(!ibv_dereg_mr((ibv_reg_mr)(pd, buffer, SIZE, LOCAL)));
	ck_assert(!ibv_dereg_mr(hold(pd, buffer + 5, 100, LOCAL)));
	ck_assert_uint_eq((ibv_reg_mr_iova)(pd, buffer, 9, (uintptr_t)buffer, LOCAL)->length, 9);
	ck_assert_uint_eq(books->registered, 1);
	ck_assert_uint_eq(use(other_pd, buffer, LOCAL), 2);
}
END_TEST

/* libfabric's rxm refuses a second region with the same key. */
START_TEST(two_live_regions_never_have_one_key)
{
	struct ibv_mr *first = hold(pd, buffer, 64, LOCAL);

	ck_assert_uint_ne(hold(pd, buffer + 1024, 64, LOCAL)->lkey, first->lkey);
	ck_assert_uint_ne(hold(pd, buffer, 64, LOCAL)->lkey, first->lkey);
	ck_assert(!ibv_dereg_mr(first) && hold(pd, buffer, 64, LOCAL) && books->registered == 3);
}
END_TEST

#define BY_HANDLE(name)                                                                            \
	((__typeof__(name) *)dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), #name, "IBVERBS_1.1"))

/* As NCCL finds verbs: in a domain of its own, and in one that is cached for others. */
START_TEST(a_caller_that_finds_verbs_by_dlvsym_gets_real_regions)
{
	struct ibv_pd *in = _i ? pd : BY_HANDLE(ibv_alloc_pd)(context);
	struct ibv_mr *(*reg)(struct ibv_pd *, void *, size_t, int) = BY_HANDLE(ibv_reg_mr);

	use(pd, buffer, LOCAL);
	ck_assert_int_eq(BY_HANDLE(ibv_dereg_mr)(reg(in, buffer, SIZE, LOCAL)), 0);
	ck_assert(books->registered == 2 && books->live == 1);
	ck_assert(_i || !BY_HANDLE(ibv_dealloc_pd)(in));
}
END_TEST

START_TEST(a_release_ends_the_hits)
{
	const unsigned key = use(pd, buffer, LOCAL);

	ck_assert_uint_eq(use(pd, buffer, LOCAL), key);
	ck_assert_int_eq(syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED), 0);
	ck_assert_uint_ne(use(pd, buffer, LOCAL), key);
}
END_TEST

START_TEST(freed_memory_is_unpinned_with_no_further_call)
{
	use(pd, buffer, LOCAL);
	ck_assert_uint_eq(books->live, 1);
	munmap(buffer, SIZE);
	while (books->live) /* or until the test's time is up */
		usleep(1000);
}
END_TEST

START_TEST(a_remote_right_is_exact_and_ends_with_dereg)
{
	struct ibv_mr *mr = hold(pd, buffer + 5, 100, REMOTE);

	ck_assert_uint_eq(region_of(mr->rkey)->length, 100);
	ck_assert_int_eq(ibv_dereg_mr(mr), 0);
	ck_assert_uint_eq(books->live, 0);
}
END_TEST

static void set_up_for_remote_rights(void)
{
	setenv("OPAL_MEMHOOKS_VERBS_REMOTE", " Yes", 1);
	set_up();
}

START_TEST(remote_rights_are_cached_if_asked)
{
	ck_assert_uint_eq(use(pd, buffer, REMOTE), 1);
	ck_assert_uint_eq(use(pd, buffer, REMOTE), 1);
	ck_assert(!ibv_reg_mr(pd, buffer, SIZE, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
}
END_TEST

START_TEST(relaxed_ordering_is_kept_apart)
{
	const unsigned relaxed = LOCAL | IBV_ACCESS_RELAXED_ORDERING;

	ck_assert_uint_eq(use(pd, buffer, relaxed), 1);
	ck_assert_uint_eq(region_of(hold(pd, buffer, SIZE, LOCAL)->lkey)->access, LOCAL);
	ck_assert_uint_eq(use(pd, buffer, relaxed), 1);
}
END_TEST

static const unsigned uncacheable[] = { IBV_ACCESS_MW_BIND, IBV_ACCESS_ZERO_BASED, 1u << 21 };

START_TEST(other_flags_are_passed_on)
{
	use(pd, buffer, LOCAL);
	ck_assert_uint_eq(use(pd, buffer, LOCAL | uncacheable[_i]), 2);
	ck_assert_uint_eq(books->live, 1);
}
END_TEST

START_TEST(another_address_and_errors_are_passed_on)
{
	use(pd, buffer, LOCAL);
	ck_assert_uint_eq(region_of(ibv_reg_mr_iova(pd, buffer, SIZE, 1 << 16, LOCAL)->lkey)->iova,
			  1 << 16);
	ck_assert(!ibv_reg_mr(pd, buffer, 0, LOCAL) && errno == EINVAL);
	ck_assert(!ibv_reg_mr(pd, NULL, SIZE, LOCAL) && errno == EFAULT);
}
END_TEST

/* To the host, a GPU's memory is a reservation with no access, which is freed with no munmap. Only
 * a driver could register it. */
START_TEST(a_device_pointer_is_not_cached)
{
	char *device = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, device, SIZE, LOCAL);

	ck_assert(mr ? !ibv_dereg_mr(mr) : errno == EFAULT);
	ck_assert_uint_eq(books->live, 0);
}
END_TEST

START_TEST(idle_regions_make_way_for_what_is_passed_on)
{
	books->limit = SIZE;
	use(other_pd, buffer, LOCAL);
	hold(pd, map(), SIZE, REMOTE);
	ck_assert(!ibv_reg_mr(pd, buffer, SIZE, LOCAL) && errno == ENOMEM);
}
END_TEST

START_TEST(rereg_leaves_the_cached_region_alone)
{
	struct ibv_mr *mr = hold(pd, buffer, SIZE, LOCAL);
	char *elsewhere = map();

	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, elsewhere, 0, 0),
			 IBV_REREG_MR_ERR_INPUT);
	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, REMOTE), 0);
	ck_assert_int_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, elsewhere, 8, 0),
			 0);
	ck_assert(mr->addr == elsewhere && region_of(mr->lkey)->mr->addr == elsewhere);
	ck_assert_uint_eq(region_of(mr->lkey)->access, REMOTE);
	ck_assert(use(pd, buffer, LOCAL) == 1 && books->live == 2);
	ck_assert(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
}
END_TEST

START_TEST(a_domain_goes_once_its_regions_have)
{
	struct ibv_mr *mr = hold(pd, buffer, SIZE, LOCAL);
	const uint32_t key = mr->lkey;

	use(pd, map(), LOCAL | IBV_ACCESS_RELAXED_ORDERING);
	ck_assert_int_eq(ibv_dealloc_pd(pd), EBUSY);
	ck_assert(region_of(key));
	ck_assert(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
	/* A new domain, which may well have the same address, inherits nothing. */
	ck_assert_uint_eq(use(ibv_alloc_pd(context), buffer, LOCAL), 3);
}
END_TEST

START_TEST(closing_a_device_leaves_nothing_to_deregister_later)
{
	use(other_pd, buffer, LOCAL);
	hold(pd, buffer, SIZE, LOCAL);
	use(pd, map(), LOCAL);
	ck_assert_int_eq(ibv_close_device(context), 0);
	ck_assert(books->live == 1 && use(other_pd, buffer, LOCAL) == 1);
}
END_TEST

START_TEST(a_child_never_touches_its_parents_keys)
{
	struct ibv_mr *mr = hold(pd, buffer, SIZE, LOCAL);
	const uint32_t key = mr->lkey;
	const pid_t child = fork();
	int status;

	if (!child)
		exit(ibv_dereg_mr(mr) || ibv_close_device(context));
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert(region_of(key) && books->live == 1);
}
END_TEST

/* Or the child would find a hole where a buffer had once been registered. */
START_TEST(idle_regions_that_hide_pages_go_before_a_fork)
{
	pid_t child;
	int status;

	books->hides_pages = true;
	use(pd, buffer, LOCAL);
	child = fork();
	if (!child)
		_exit((int)books->live);
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

/* Gives a message if something is wrong. Check's own assertions are too slow for this loop. */
static void *churn(void *own)
{
	struct ibv_pd *own_pd = ibv_alloc_pd(context);
	unsigned released = 0;

	for (size_t round = 1; round <= 1000; round++) {
		struct ibv_mr *shared = ibv_reg_mr(pd, buffer, round, LOCAL);
		struct ibv_mr *mr = ibv_reg_mr(round % 100 ? pd : own_pd, own, SIZE, LOCAL);

		if (shared->length != round || shared->addr != buffer || mr->addr != own)
			return "two callers had one proxy";
		if (!region_of(mr->lkey) || !region_of(shared->lkey) ||
		    region_of(mr->lkey)->number <= released)
			return "a key was stale, or was deregistered in use";
		if (round % 50 == 0) {
			released = books->registered;
			madvise(own, SIZE, MADV_DONTNEED);
		}
		if (ibv_dereg_mr(mr) || ibv_dereg_mr(shared) ||
		    (round % 100 == 0 &&
		     (ibv_dealloc_pd(own_pd) || !(own_pd = ibv_alloc_pd(context)))))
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
	ck_assert_int_eq(ibv_dealloc_pd(pd), 0);
	ck_assert_uint_eq(books->live, 0);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("the cache beneath verbs");
	TCase *tests = tcase_create("plain program");
	SRunner *runner = srunner_create(suite);

	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_set_timeout(tests, 120);
	tcase_add_test(tests, each_way_to_register_hits_and_has_its_own_range);
	tcase_add_test(tests, two_live_regions_never_have_one_key);
	tcase_add_loop_test(tests, a_caller_that_finds_verbs_by_dlvsym_gets_real_regions, 0, 2);
	tcase_add_test(tests, a_release_ends_the_hits);
	tcase_add_test(tests, freed_memory_is_unpinned_with_no_further_call);
	tcase_add_test(tests, a_remote_right_is_exact_and_ends_with_dereg);
	tcase_add_test(tests, relaxed_ordering_is_kept_apart);
	tcase_add_loop_test(tests, other_flags_are_passed_on, 0,
			    sizeof(uncacheable) / sizeof(*uncacheable));
	tcase_add_test(tests, another_address_and_errors_are_passed_on);
	tcase_add_test(tests, a_device_pointer_is_not_cached);
	tcase_add_test(tests, idle_regions_make_way_for_what_is_passed_on);
	tcase_add_test(tests, rereg_leaves_the_cached_region_alone);
	tcase_add_test(tests, a_domain_goes_once_its_regions_have);
	tcase_add_test(tests, closing_a_device_leaves_nothing_to_deregister_later);
	tcase_add_test(tests, a_child_never_touches_its_parents_keys);
	tcase_add_test(tests, idle_regions_that_hide_pages_go_before_a_fork);
	tcase_add_test(tests, threads_register_release_and_close_at_once);
	suite_add_tcase(suite, tests);
	tests = tcase_create("remote rights");
	tcase_add_checked_fixture(tests, set_up_for_remote_rights, NULL);
	tcase_set_timeout(tests, 120);
	tcase_add_test(tests, remote_rights_are_cached_if_asked);
	suite_add_tcase(suite, tests);
	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_NORMAL);
	return srunner_ntests_failed(runner) != 0;
}
