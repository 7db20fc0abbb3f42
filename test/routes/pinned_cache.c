/* The cache and the memory that the Check tests of this folder share. */
#include "pinned_cache.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

struct omh_cache *cache;

void open_cache(bool pinned)
{
	const char *why = pinned ? route_pins_open() : NULL;
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = route_pins_registrar() };

	if (why)
		fprintf(stderr, "SKIP: the staleness checks of this test: %s\n", why);
	ck_assert_int_eq(omh_init(), 0);
	ck_assert_int_eq(omh_cache_create(&attr, &cache), 0);
}

void close_cache(void)
{
	ck_assert_int_eq(omh_cache_destroy(cache), 0);
	ck_assert_int_eq(omh_finalize(), 0);
	route_pins_close();
}

bool is_active(const char *component)
{
	struct omh_component_info info = { .size = sizeof(info) };

	for (size_t i = 0; !omh_component_read(i, &info); i++)
		if (!strcmp(info.name, component))
			return info.active;
	return false;
}

char *map_pages(size_t count)
{
	size_t page = fixture_page();
	char *start = mmap(NULL, (count + 2) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(start, MAP_FAILED);
	ck_assert_int_eq(mprotect(start + page, count * page, PROT_READ | PROT_WRITE), 0);
	return start + page;
}

void unmap_unseen(void *start, size_t length)
{
	if (fixture_generated_call(SYS_munmap, (long)start, (long)length, 0, 0, 0, 0))
		ck_abort_msg("munmap: %s", strerror(errno));
}

void drop_unseen(void *start, size_t length)
{
	if (fixture_generated_call(SYS_madvise, (long)start, (long)length, MADV_DONTNEED, 0, 0, 0))
		ck_abort_msg("madvise: %s", strerror(errno));
}

void use(void *start, size_t length)
{
	struct omh_ref *ref;

	if (omh_cache_get(cache, start, length, 0, &ref))
		ck_abort_msg("%s", omh_last_error());
	int error = route_pins_check(omh_ref_key(ref), (struct route_span){ start, length });

	omh_cache_put(cache, ref);
	if (error && error != -ENOTSUP)
		ck_abort_msg("the registration of %p: %s", start, strerror(-error));
}

bool is_cached(const void *start, size_t length)
{
	struct omh_ref *ref;

	if (omh_cache_lookup(cache, start, length, 0, &ref))
		return false;
	omh_cache_put(cache, ref);
	return true;
}

int run_suite(Suite *suite)
{
	bool caching = !omh_init() && omh_support() & OMH_SUPPORT_RELEASE;
	SRunner *runner = srunner_create(suite);
	int failures = 0;

	omh_finalize();
	srunner_set_fork_status(runner, CK_FORK);
	if (caching) {
		srunner_run_all(runner, CK_ENV);
		failures = srunner_ntests_failed(runner);
	} else {
		puts("SKIP: the library cannot cache here, as its warning says");
	}
	srunner_free(runner);
	return !caching ? 77 : failures > 0;
}
