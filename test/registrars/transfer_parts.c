/* omh-transfer's byte check and its command line. */
#include <getopt.h>

#include "contrib/transfer/options.h"
#include "contrib/transfer/pattern.h"
#include "suite.h"

START_TEST(every_byte_is_checked)
{
	char data[42];

	for (size_t length = 1; length < sizeof(data) - 1; length++) {
		data[length + 1] = 0;
		pattern_fill(data + 1, length, length);
		ck_assert_int_eq(data[length + 1], 0);
		ck_assert(pattern_matches(data + 1, length, length));
		for (size_t i = 1; i <= length; i++) {
			data[i] ^= 1;
			ck_assert(!pattern_matches(data + 1, length, length));
			data[i] ^= 1;
		}
	}
}
END_TEST

START_TEST(an_old_or_shifted_message_does_not_match)
{
	char data[64];

	pattern_fill(data, sizeof(data), 0);
	for (uint64_t serial = 1; serial < 1000; serial++)
		ck_assert(!pattern_matches(data, 8, serial) &&
			  !pattern_matches(data + 8, 8, serial));
	ck_assert(!pattern_matches(data + 8, 8, 0));
}
END_TEST

static struct options options;

static int parse(char *first, char *second)
{
	char *words[] = { "omh-transfer", first, second, NULL };

	return options_parse(second ? 3 : 2, words, &options);
}

static const struct {
	char *text;
	uint64_t size; /* 0: refused */
} sizes[] = {
	{ "4096", 4096 },
	{ "1", 1 },
	{ "100 B", 100 },
	{ "4k", 4096 },
	{ " 4 KiB ", 4096 },
	{ "64M", 64 << 20 },
	{ "64 MiB", 64 << 20 },
	{ "64mb", 64 << 20 },
	{ "1.5M", 3 << 19 },
	{ "1G", 1 << 30 },
	{ "", 0 },
	{ "0", 0 },
	{ "-4k", 0 },
	{ "k", 0 },
	{ "4kk", 0 },
	{ "4 i", 0 },
	{ "4.096", 0 },
	{ "1,5M", 0 },
	{ "1.1G", 0 },
	{ "nan", 0 },
	{ "1e3", 0 },
	{ "18446744073709555712", 0 },
};

START_TEST(sizes_are_read_as_people_type_them)
{
	if (!sizes[_i].size) {
		ck_refused(parse("--max-size", sizes[_i].text), -EINVAL, "--max-size takes a size");
		return;
	}
	ck_ok(parse("--max-size", sizes[_i].text));
	ck_assert_uint_eq(options.max_size, sizes[_i].size);
	ck_assert_uint_le(options.min_size, options.max_size);
}
END_TEST

static char *const mistakes[][3] = {
	{ "--messages", "0", "--messages takes a whole number" },
	{ "--seed", "-1", "--seed takes a whole number" },
	{ "--rounds", "3x", "not '3x'" },
	{ "--rounds", NULL, "--rounds needs a value" },
	{ "--fast", NULL, "unknown option --fast" },
	{ "-xy", NULL, "unknown option -x" },
	{ "--min-size=2M", "--max-size=1M", "larger" },
	{ "--provider=tcp", "--device=rxe0", "two transports" },
	{ "--reuse", "file", "not for files" },
};

START_TEST(a_mistake_is_named)
{
	ck_refused(parse(mistakes[_i][0], mistakes[_i][1]), -EINVAL, mistakes[_i][2]);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("transfer");

	tcase_add_test(tests, every_byte_is_checked);
	tcase_add_test(tests, an_old_or_shifted_message_does_not_match);
	tcase_add_loop_test(tests, sizes_are_read_as_people_type_them, 0,
			    sizeof(sizes) / sizeof(*sizes));
	tcase_add_loop_test(tests, a_mistake_is_named, 0, sizeof(mistakes) / sizeof(*mistakes));
	return run_tests("transfer", tests);
}
