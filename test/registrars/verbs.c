/* The verbs registrar. It needs an RDMA device, so softroce.sh runs it in the guest. */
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
	limit_locked_memory(1 << 20);
	for (int i = 0; i < 16; i++) {
		ck_ok(omh_cache_get(cache, map_filled(LENGTH + 4096, 1), LENGTH, 0, &ref));
		omh_cache_put(cache, ref);
	}
	ck_refused(omh_cache_get(cache, map_filled(2 << 20, 1), 2 << 20, 0, &ref), -ENOMEM,
		   "limit is 1024 KiB (raise it with ulimit -l)");
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("verbs");

	tcase_add_checked_fixture(tests, open_cache, close_cache);
	tcase_add_test(tests, every_set_of_rights_registers);
	tcase_add_test(tests, bad_input_is_refused_with_its_cause);
	tcase_add_test(tests, at_the_locked_memory_limit_a_cache_evicts);
	return run_tests("verbs", tests);
}
