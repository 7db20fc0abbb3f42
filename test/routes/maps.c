/* The reader of /proc's list of mappings, and the set of ranges that stands in for it. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/maps_text.h"

enum {
	REFUSED,
	OTHER,
	ANONYMOUS
};

static const struct {
	const char *line;
	int kind;
} lines[] = {
	{ "1000-3000 rw-p 00000000 00:00 0 ", ANONYMOUS },
	{ "1000-3000 rw-p 00000000 00:00 0          [heap]", ANONYMOUS },
	{ "1000-3000 rw-s 00000000 00:01 0          /SYSV00000000 (deleted)", OTHER },
	{ "1000-3000 rw-p 00000000 00:01 0          /memfd:x (deleted)", OTHER },
	{ "1000-3000 r--p 00002000 103:02 18446744073709551615 /a b", OTHER },
	{ "1000-3000 rw-p 00000000 00:00 10000000000000000 /x", OTHER },
	{ "1000-3000 rw-p 00000000 00:00 18446744073709551616 /x", REFUSED },
	{ "", REFUSED },
	{ "1000-3000", REFUSED },
	{ "1000-3000 rw-", REFUSED },
	{ "1000-3000 rw-p 00000000 00:00", REFUSED },
	{ "1000-3000 rw-p 00000000 00:00 0x1 ", REFUSED },
	{ "3000-1000 rw-p 00000000 00:00 0 ", REFUSED },
	{ "1000-10000000000003000 rw-p 00000000 00:00 0 ", REFUSED },
};

static int parse(struct omh_maps_parser *parser, const char *line)
{
	struct omh_mapping mapping;

	for (; *line; line++)
		ck_assert(!omh_maps_feed(parser, *line, &mapping));
	if (!omh_maps_feed(parser, '\n', &mapping))
		return REFUSED;
	ck_assert(mapping.start == 0x1000 && mapping.end == 0x3000);
	return mapping.anonymous ? ANONYMOUS : OTHER;
}

START_TEST(each_line_is_read_and_spoils_no_other)
{
	struct omh_maps_parser parser = { 0 };

	ck_assert_int_eq(parse(&parser, lines[_i].line), lines[_i].kind);
	ck_assert_int_eq(parse(&parser, lines[0].line), ANONYMOUS);
}
END_TEST

START_TEST(a_line_says_which_bytes_of_which_file_are_mapped)
{
	struct omh_maps_parser parser = { 0 };
	struct omh_mapping mapping;
	const char *text = "1000-3000 rw-s 0000a000 103:1f 4711 /x\n";

	while (!omh_maps_feed(&parser, *text, &mapping))
		ck_assert(*text++);
	ck_assert(mapping.shared && mapping.offset == 0xa000 && mapping.inode == 4711);
	ck_assert_uint_eq(mapping.device, 0x1030000001f);
	ck_assert(mapping.readable && mapping.writable && !mapping.executable);
	ck_assert_str_eq(mapping.name, "/x");
}
END_TEST

START_TEST(a_name_is_whole_or_empty)
{
	struct omh_maps_parser parser = { 0 };
	struct omh_mapping mapping;
	char line[2 * OMH_MAPS_LINE];

	for (int width = 1; width < OMH_MAPS_LINE + 10; width++) {
		const char *text = line;

		snprintf(line, sizeof(line), "1000-3000 rw-p 0 08:01 5 %0*d\n", width, 0);
		while (!omh_maps_feed(&parser, *text, &mapping))
			ck_assert(*text++);
		ck_assert(strlen(mapping.name) == (size_t)width || (width > 300 && !*mapping.name));
	}
}
END_TEST

/* With few ranges the set is exact. With more than it has slots, and vast ones, it loses none. */
START_TEST(a_set_of_ranges_errs_only_by_holding_too_much)
{
	static struct omh_spans spans;
	static bool held[16 * OMH_SPANS];
	const size_t units = _i ? sizeof(held) : OMH_SPANS / 2;
	const uintptr_t unit = _i == 2 ? ((uintptr_t)3 << 30) + 4096 : 4096;
	unsigned seed = 1;

	for (size_t round = 0; round < units; round++) {
		const size_t first = (size_t)rand_r(&seed) % (units - 4),
			     end = first + 1 + round % 4;
		const bool adds = rand_r(&seed) % 3;

		(adds ? omh_spans_add : omh_spans_remove)(&spans, first * unit, end * unit);
		memset(held + first, adds, end - first);
	}
	for (size_t i = 0; i < units; i++)
		if (omh_spans_overlap(&spans, i * unit, (i + 1) * unit) != held[i] &&
		    (held[i] || !_i))
			ck_abort_msg("unit %zu", i);
	ck_assert(!_i || spans.used == OMH_SPANS);
}
END_TEST

static bool keep_first(const struct omh_mapping *mapping, void *first)
{
	*(struct omh_mapping *)first = *mapping;
	return false;
}

START_TEST(the_walk_finds_this_processs_mappings)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *start = mmap(NULL, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct omh_mapping found;

	ck_assert_int_eq(mprotect(start + page, 2 * page, PROT_READ), 0);
	ck_assert(omh_maps_walk((uintptr_t)start + 2 * page, keep_first, &found));
	ck_assert_uint_eq(found.start, (uintptr_t)start + page);
	ck_assert_uint_eq(found.end, (uintptr_t)start + 3 * page);
	ck_assert(found.anonymous);
	ck_assert(omh_maps_walk((uintptr_t)lines, keep_first, &found));
	ck_assert(found.start <= (uintptr_t)lines && !found.anonymous);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("maps");
	TCase *tests = tcase_create("maps");
	SRunner *runner = srunner_create(suite);

	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, each_line_is_read_and_spoils_no_other, 0,
			    sizeof(lines) / sizeof(*lines));
	tcase_add_test(tests, a_line_says_which_bytes_of_which_file_are_mapped);
	tcase_add_test(tests, a_name_is_whole_or_empty);
	tcase_add_loop_test(tests, a_set_of_ranges_errs_only_by_holding_too_much, 0, 3);
	tcase_add_test(tests, the_walk_finds_this_processs_mappings);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	int failures = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failures > 0;
}
