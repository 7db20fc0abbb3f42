/* Awkward memory, against real pins where io_uring takes it, in default and in strict mode. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "pinned_cache.h"

enum {
	RIGHTS = PROT_READ | PROT_WRITE,
	ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS
};

static size_t page;
static bool strict;

/* A figure from a file of "Name: 123 kB" lines, in bytes. */
static size_t read_size(const char *path, const char *name)
{
	FILE *file = fopen(path, "r");
	size_t size = 0;
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			size += strtoul(line + strlen(name), NULL, 10) << 10;
	if (file)
		fclose(file);
	return size;
}

/* In strict mode, in a way that only the kernel sees, and that lets the pages be cached again. */
static void drop(char *start, size_t length)
{
	if (!strict) {
		ck_assert_int_eq(madvise(start, length, MADV_DONTNEED), 0);
		return;
	}
	ck_assert_int_eq(fixture_generated_call(SYS_mmap, (long)start, (long)length, RIGHTS,
						ANONYMOUS | MAP_FIXED, -1, 0),
			 (long)start);
}

static void remember(char *start, size_t length)
{
	use(start, length);
	ck_assert(is_cached(start, length));
}

static void expect_fresh(char *start, size_t length)
{
	ck_assert(!is_cached(start, length));
	memset(start, 2, length);
	use(start, length);
}

static void drop_a_page_of(char *start, size_t length, size_t at)
{
	memset(start, 1, length);
	remember(start, length);
	drop(start + at, page);
	expect_fresh(start, length);
}

START_TEST(one_small_page_of_a_transparent_huge_page)
{
	const size_t huge = page * (page / sizeof(void *));
	char *start = map_pages(2 * huge / page);

	open_cache(true);
	start += -(uintptr_t)start & (huge - 1);
	madvise(start, huge, MADV_HUGEPAGE);
	*start = 1;
	if (huge > 2 << 20 || !read_size("/proc/self/smaps", "AnonHugePages:")) {
		fputs("SKIP: the kernel gave no transparent huge page of 2 MiB\n", stderr);
		return;
	}
	drop_a_page_of(start, huge, huge / 2);
}
END_TEST

START_TEST(a_collapse_into_a_huge_page_leaves_pins_fresh)
{
	const size_t huge = page * (page / sizeof(void *));
	char *start = map_pages(2 * huge / page);

	open_cache(true);
	start += -(uintptr_t)start & (huge - 1);
	memset(start, 1, 4 * page);
	remember(start, 4 * page);
	madvise(start, huge, 25 /* MADV_COLLAPSE */);
	memset(start, 2, 4 * page);
	use(start, 4 * page);
}
END_TEST

/* The kernel rounds a length up to the huge page, so more goes than the call names. */
START_TEST(the_far_end_of_a_hugetlb_page_that_is_mapped_over)
{
	const size_t huge = read_size("/proc/meminfo", "Hugepagesize:");
	char *start = mmap(NULL, huge, RIGHTS, ANONYMOUS | MAP_HUGETLB, -1, 0);
	char *spare = mmap(NULL, huge, RIGHTS, ANONYMOUS | MAP_HUGETLB, -1, 0);
	bool real = start != MAP_FAILED && spare != MAP_FAILED && huge <= 2 << 20;
	int flags = ANONYMOUS | MAP_HUGETLB | (real ? 0 : MAP_NORESERVE);

	open_cache(real);
	if (real) {
		munmap(spare, huge);
		start[huge - 1] = 1;
	} else {
		start = mmap(NULL, huge, RIGHTS, flags, -1, 0);
		fprintf(stderr, "SKIP: %s\n",
			start == MAP_FAILED ? "this kernel has no hugetlb"
					    : "pins on hugetlb pages, since none are reserved");
		if (start == MAP_FAILED)
			return;
	}
	char *last = start + huge - page;

	use(last, page);
	ck_assert(is_cached(last, page) || strict); /* before Linux 5.19 it cannot be watched */
	ck_assert_ptr_eq(mmap(start, page, RIGHTS, flags | MAP_FIXED, -1, 0), start);
	ck_assert(!is_cached(last, page));
	if (real)
		expect_fresh(last, page);
}
END_TEST

static void *use_own_stack(void *arg)
{
	char frame[4 * page];

	drop_a_page_of(frame + (-(uintptr_t)frame & (page - 1)), 3 * page, page);
	return arg;
}

START_TEST(the_stack_of_the_main_thread_and_of_another)
{
	pthread_t thread;

	open_cache(true);
	use_own_stack(NULL);
	ck_assert_int_eq(pthread_create(&thread, NULL, use_own_stack, NULL), 0);
	pthread_join(thread, NULL);
}
END_TEST

START_TEST(each_part_of_a_range_over_several_mappings)
{
	char *start = map_pages(5);

	open_cache(true);
	/* Flags that differ keep mappings apart. */
	ck_assert_int_eq(madvise(start + page, page, MADV_DONTDUMP), 0);
	ck_assert_int_eq(madvise(start + 3 * page, page, MADV_DONTFORK), 0);
	for (size_t i = 0; i < 5; i++)
		drop_a_page_of(start, 5 * page, i * page);
}
END_TEST

START_TEST(a_range_with_a_hole_is_refused)
{
	char *start = map_pages(3);
	struct omh_ref *ref;

	open_cache(true);
	remember(start, 3 * page);
	ck_assert_int_eq(munmap(start + page, page), 0);
	ck_assert_int_eq(omh_cache_get(cache, start, 3 * page, 0, &ref), -EFAULT);
}
END_TEST

START_TEST(a_read_only_mapping_with_a_mock_registrar)
{
	char *start = map_pages(2);

	open_cache(false);
	ck_assert_int_eq(mprotect(start, 2 * page, PROT_READ), 0);
	remember(start, 2 * page);
	drop(start + page, page);
	ck_assert(!is_cached(start, 2 * page));
}
END_TEST

START_TEST(a_refusal_to_pin_read_only_memory_is_not_cached)
{
	char *start = map_pages(1);
	struct omh_ref *ref;

	open_cache(true);
	ck_assert_int_eq(mprotect(start, page, PROT_READ), 0);
	int error = omh_cache_get(cache, start, page, 0, &ref);

	if (!error) {
		omh_cache_put(cache, ref);
		fputs("SKIP: this registrar accepts read-only memory\n", stderr);
		return;
	}
	ck_assert_int_eq(error, -EFAULT);
	ck_assert_int_eq(mprotect(start, page, RIGHTS), 0);
	expect_fresh(start, page);
}
END_TEST

static int run_in_mode(bool is_strict)
{
	Suite *suite = suite_create(is_strict ? "awkward memory, strict" : "awkward memory");
	TCase *tests = tcase_create("memory");

	strict = is_strict;
	if (strict)
		fixture_generate_code();
	setenv("OMH_STRICT", strict ? "on" : "off", 1);
	tcase_set_timeout(tests, 90);
	tcase_add_checked_fixture(tests, NULL, close_cache);
	tcase_add_test(tests, one_small_page_of_a_transparent_huge_page);
	tcase_add_test(tests, a_collapse_into_a_huge_page_leaves_pins_fresh);
	tcase_add_test(tests, the_far_end_of_a_hugetlb_page_that_is_mapped_over);
	tcase_add_test(tests, the_stack_of_the_main_thread_and_of_another);
	tcase_add_test(tests, each_part_of_a_range_over_several_mappings);
	tcase_add_test(tests, a_range_with_a_hole_is_refused);
	tcase_add_test(tests, a_read_only_mapping_with_a_mock_registrar);
	tcase_add_test(tests, a_refusal_to_pin_read_only_memory_is_not_cached);
	suite_add_tcase(suite, tests);
	return run_suite(suite);
}

int main(void)
{
	page = fixture_page();
	int usual = run_in_mode(false), in_strict = run_in_mode(true);

	return usual == 1 || in_strict == 1 ? 1 : usual;
}
