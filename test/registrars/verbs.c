/*
 * The verbs registrar, and a cache over it, on real verbs. verbs.sh runs it in the guest, where it
 * has an RDMA device, two huge pages and a control group of 128 MiB.
 */
#include "config.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "limit.h"
#include "opal_memhooks_verbs.h"

enum {
	LENGTH = 256 << 10,
};

static struct ibv_pd *domain;
static struct omh_verbs *verbs;
static struct omh_cache *cache;
static struct omh_ref *ref;

static void open_cache(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	ck_assert_msg(list && *list, "there is no RDMA device");
	domain = ibv_alloc_pd(ibv_open_device(*list));
	ibv_free_device_list(list);
	ck_ok(omh_verbs_open(domain, &verbs));
	cache = cache_over(omh_verbs_registrar(verbs));
}

static void close_cache(void)
{
	ck_ok(omh_cache_destroy(cache));
	omh_verbs_close(verbs);
	ck_assert_msg(!ibv_dealloc_pd(domain), "a region is still registered");
}

START_TEST(every_set_of_rights_registers)
{
	char *pages = map_filled(LENGTH, 1);

	open_cache();
	for (unsigned access = 0; access < 16; access++) {
		ck_ok(omh_cache_get(cache, pages + 1, LENGTH - 2, access, &ref));
		ck_assert_ptr_eq(omh_verbs_mr(omh_ref_key(ref))->addr, pages);
		ck_assert_uint_eq(omh_verbs_mr(omh_ref_key(ref))->length, LENGTH);
		omh_cache_put(cache, ref);
		ck_ok(omh_cache_flush(cache));
	}
}
END_TEST

START_TEST(bad_input_is_refused_with_its_cause)
{
	char *pages = map_filled(LENGTH, 1);

	open_cache();
	ck_refused(omh_verbs_open(NULL, &verbs), -EINVAL, "protection domain");
	ck_assert(!mprotect(pages, LENGTH, PROT_READ));
	ck_refused(omh_cache_get(cache, pages, LENGTH, OMH_ACCESS_REMOTE_WRITE, &ref), -EFAULT,
		   "read-only");
	ck_ok(omh_cache_get(cache, pages, LENGTH, OMH_ACCESS_REMOTE_READ, &ref));
	omh_cache_put(cache, ref);
}
END_TEST

START_TEST(at_the_locked_memory_limit_a_cache_evicts)
{
	open_cache();
	limit_locked_memory(1 << 20);
	for (int i = 0; i < 16; i++) {
		ck_ok(omh_cache_get(cache, map_filled(LENGTH + 4096, 1), LENGTH, 0, &ref));
		omh_cache_put(cache, ref);
	}
	ck_refused(omh_cache_get(cache, map_filled(2 << 20, 1), 2 << 20, 0, &ref), -ENOMEM,
		   "limit is 1024 KiB (raise it with ulimit -l)");
}
END_TEST

static void use(const void *buffer, size_t length)
{
	struct omh_ref *own;

	ck_ok(omh_cache_get(cache, buffer, length, OMH_ACCESS_REMOTE_READ, &own));
	omh_cache_put(cache, own);
}

static void reopen_with(struct omh_cache_attr attr)
{
	attr.size = sizeof(attr);
	attr.registrar = omh_verbs_registrar(verbs);
	ck_ok(omh_cache_destroy(cache));
	ck_ok(omh_cache_create(&attr, &cache));
}

static uint64_t regions(void)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };

	ck_ok(omh_cache_read_stats(cache, &stats));
	return stats.regions;
}

/* Verbs refuses a bit that it does not know, which shows that the bits arrive. */
START_TEST(extra_access_reaches_verbs)
{
	open_cache();
	reopen_with((struct omh_cache_attr){ .extra_access = IBV_ACCESS_RELAXED_ORDERING });
	use(map_filled(LENGTH, 1), LENGTH);
	reopen_with((struct omh_cache_attr){ .extra_access = 1 << 19 });
	ck_assert_int_eq(omh_cache_get(cache, map_filled(LENGTH, 1), LENGTH, 0, &ref), -EINVAL);
}
END_TEST

static void register_and_leak(const void *buffer, size_t length)
{
	const struct omh_registrar *registrar = omh_verbs_registrar(verbs);
	void *key;

	ck_ok(registrar->reg(registrar->context, (void *)buffer, length, 0, &key));
}

static void send_and_free_twice(void (*send)(const void *buffer, size_t length))
{
	const size_t length = 80 << 20;

	for (int i = 0; i < 2; i++) {
		char *buffer = malloc(length);

		ck_assert_ptr_nonnull(buffer);
		send(memset(buffer, 1, length), length);
		free(buffer);
	}
}

START_TEST(a_job_that_fits_its_control_group_lives)
{
	open_cache();
	send_and_free_twice(use);
}
END_TEST

/* The control: pinned pages do count against the group, and its limit does kill. */
START_TEST(the_same_job_is_killed_if_its_pages_stay_pinned)
{
	open_cache();
	send_and_free_twice(register_and_leak);
}
END_TEST

START_TEST(freed_memory_is_deregistered_with_no_further_call)
{
	char *pages = map_filled(LENGTH, 1);

	open_cache();
	struct ibv_context *context = domain->context;

	reopen_with((struct omh_cache_attr){ .flags = OMH_CACHE_BACKGROUND });
	use(pages, LENGTH);
	ck_assert_uint_eq(regions(), 1);
	ck_assert(!munmap(pages, LENGTH));
	/* Verbs does not free a domain that has a region. Check's time-out bounds the wait. */
	while (ibv_dealloc_pd(domain))
		usleep(10000);
	domain = ibv_alloc_pd(context);
}
END_TEST

/* 0 if a child reads the byte 1 throughout, or else how it ended. */
static int child_reads(const volatile char *buffer)
{
	const pid_t child = fork();
	int status;

	if (!child) {
		for (size_t i = 0; i < LENGTH; i += 512)
			if (buffer[i] != 1)
				_exit(1);
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	return status;
}

static void *use_again(void *buffer)
{
	use(buffer, LENGTH);
	return NULL;
}

START_TEST(after_ibv_fork_init_a_child_reads_every_buffer_that_is_not_in_use)
{
	char *held = map_filled(LENGTH, 1),
	     *idle[3] = { map_filled(LENGTH, 1), map_filled(LENGTH, 1), malloc(LENGTH) };
	pthread_t thread;

	setenv("RDMAV_USE_MADVISE", "1", 1); /* later releases need it to hide pages at all */
	ck_assert(!ibv_fork_init());
	open_cache();
	memset(idle[2], 1, LENGTH);
	for (int read = 0; read < 3; read++) {
		for (int i = 0; i < 3; i++)
			use(idle[i], LENGTH);
		ck_assert(!pthread_create(&thread, NULL, use_again, idle[1]));
		pthread_join(thread, NULL);
		ck_assert_uint_gt(regions(), 0);
		ck_assert_int_eq(child_reads(idle[read]), 0);
	}
	/* The control: a buffer in use is hidden, and keeps its key. */
	ck_ok(omh_cache_get(cache, held, LENGTH, OMH_ACCESS_REMOTE_READ, &ref));
	ck_assert_int_eq(WTERMSIG(child_reads(held)), SIGSEGV);
	ck_assert_uint_eq(regions(), 1);
	omh_cache_put(cache, ref);
	ck_assert_int_eq(child_reads(held), 0);
	free(idle[2]);
}
END_TEST

#if HAVE_DECL_IBV_IS_FORK_INITIALIZED
START_TEST(without_ibv_fork_init_a_fork_costs_no_registration)
{
	char *pages = map_filled(LENGTH, 1);

	open_cache();
	use(pages, LENGTH);
	ck_assert_int_eq(child_reads(pages), 0);
	/* A kernel that needs ibv_fork_init does not keep pinned pages with the parent. */
	ck_assert_uint_eq(regions(), ibv_is_fork_initialized() == IBV_FORK_UNNEEDED);
}
END_TEST
#endif

START_TEST(a_refused_huge_page_names_the_setting_that_mends_it)
{
	char *huge = mmap(NULL, 2 << 20, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	ck_assert(huge != MAP_FAILED);
	setenv("RDMAV_USE_MADVISE", "1", 1);
	if (_i)
		setenv("RDMAV_HUGEPAGES_SAFE", "1", 1);
	ck_assert(!ibv_fork_init());
	open_cache();
	if (_i)
		use(huge + LENGTH, LENGTH);
	else
		ck_refused(omh_cache_get(cache, huge + LENGTH, LENGTH, 0, &ref), -EINVAL,
			   "RDMAV_HUGEPAGES_SAFE=1");
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("verbs");

	tcase_add_checked_fixture(tests, NULL, close_cache);
	tcase_add_test(tests, every_set_of_rights_registers);
	tcase_add_test(tests, bad_input_is_refused_with_its_cause);
	tcase_add_test(tests, at_the_locked_memory_limit_a_cache_evicts);
	tcase_add_test(tests, extra_access_reaches_verbs);
	tcase_add_test(tests, a_job_that_fits_its_control_group_lives);
	tcase_add_test_raise_signal(tests, the_same_job_is_killed_if_its_pages_stay_pinned,
				    SIGKILL);
	tcase_add_test(tests, freed_memory_is_deregistered_with_no_further_call);
	tcase_add_test(tests, after_ibv_fork_init_a_child_reads_every_buffer_that_is_not_in_use);
#if HAVE_DECL_IBV_IS_FORK_INITIALIZED
	tcase_add_test(tests, without_ibv_fork_init_a_fork_costs_no_registration);
#endif
	tcase_add_loop_test(tests, a_refused_huge_page_names_the_setting_that_mends_it, 0, 2);
	return run_tests("verbs", tests);
}
