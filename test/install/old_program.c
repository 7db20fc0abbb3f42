/*
 * A program of release 0.1, built with that release's headers and run on today's libraries. Each
 * size-tagged struct ends where a page does, so a library that reads or writes past it faults.
 */
#include "0.1/opal_memhooks.h"

#include "0.1/opal_memhooks_guard.h"
#include "0.1/opal_memhooks_null.h"

#include <unistd.h>

#include "test/registrars/suite.h"

#define AT_EDGE(type) ((struct type *)at_edge(sizeof(struct type)))

static int regs;
static void *argument;

static void *at_edge(size_t size)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *edge = map_filled(2 * page, 0) + page;

	ck_assert(!mprotect(edge, page, PROT_NONE));
	return memcpy(edge - size, &size, sizeof(size));
}

static int counting_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	regs++;
	argument = omh_get_argument();
	return omh_null_registrar()->reg(context, addr, length, access, key);
}

START_TEST(a_cache_runs_on_a_copy_of_a_bundled_registrar_with_another_reg)
{
	struct omh_registrar *registrar = AT_EDGE(omh_registrar);
	struct omh_cache_attr *attr = AT_EDGE(omh_cache_attr);
	struct omh_get_attr *get = AT_EDGE(omh_get_attr);
	struct omh_cache_stats *stats = AT_EDGE(omh_cache_stats);
	struct omh_cache *cache;
	struct omh_ref *ref;

	*registrar = *omh_null_registrar();
	registrar->reg = counting_reg;
	attr->registrar = registrar;
	attr->max_regions = 1;
	get->argument = &cache;
	ck_ok(omh_init());
	ck_ok(omh_cache_create(attr, &cache));
	for (int buffers = 0; buffers < 2; buffers++) {
		const char *buffer = map_filled(1 << 17, 1) + (1 << 16);

		for (int uses = 0; uses < 3; uses++) {
			ck_ok(omh_cache_get_with(cache, buffer, 1, 0, get, &ref));
			omh_cache_put(cache, ref);
		}
	}
	ck_assert_int_eq(regs, 2);
	ck_assert_ptr_eq(argument, &cache);
	ck_ok(omh_cache_read_stats(cache, stats));
	ck_assert(stats->hits == 4 && stats->misses == 2 && stats->evictions == 1);
	ck_assert(stats->regions == 1 && stats->bytes == (uint64_t)sysconf(_SC_PAGESIZE));
	ck_ok(omh_cache_destroy(cache));
	ck_ok(omh_finalize());
}
END_TEST

START_TEST(components_settings_and_totals_are_read)
{
	struct omh_component_info *component = AT_EDGE(omh_component_info);
	struct omh_setting_info *setting = AT_EDGE(omh_setting_info);
	struct omh_totals *totals = AT_EDGE(omh_totals);

	ck_ok(omh_init());
	ck_ok(omh_cache_flush(cache_over(omh_null_registrar())));
	ck_ok(omh_component_read(0, component));
	ck_assert(*component->name && *component->reason && component->priority > 0);
	ck_ok(omh_setting_read(0, setting));
	ck_assert(!strncmp(setting->name, "OMH_", 4) && *setting->source);
	ck_ok(omh_read_totals(totals));
	ck_assert(totals->size == sizeof(*totals) && totals->arena_bytes > 0);
}
END_TEST

START_TEST(a_guarded_buffer_is_made_and_described)
{
	struct omh_guard_attr *attr = AT_EDGE(omh_guard_attr);
	struct omh_guard_info *info = AT_EDGE(omh_guard_info);
	void *buffer;

	attr->guard_size = 1 << 17;
	ck_ok(omh_guard_alloc(100, attr, &buffer));
	ck_ok(omh_guard_read_info(buffer, info));
	ck_assert(info->length == 100 && info->guard_size == 1 << 17 && info->node == -1);
	ck_ok(omh_guard_free(buffer));
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("0.1");

	tcase_add_test(tests, a_cache_runs_on_a_copy_of_a_bundled_registrar_with_another_reg);
	tcase_add_test(tests, components_settings_and_totals_are_read);
	tcase_add_test(tests, a_guarded_buffer_is_made_and_described);
	return run_tests("old_program", tests);
}
