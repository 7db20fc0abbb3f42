/* Messages, JSON and quantities, as every command of omh spells them. */
#include "tool.h"

#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "components/bridge/job/utf8.h"

json_t *tool_string(const char *text)
{
	char *valid = tool_allocate(strlen(text) + 1, 3), *end = valid;
	json_t *string;

	for (size_t length; *text; text += length ? length : 1) {
		length = utf8_length((const unsigned char *)text);
		end = length ? mempcpy(end, text, length) : stpcpy(end, UTF8_REPLACEMENT);
	}
	string = json_string(valid);
	free(valid);
	return string;
}

void tool_print(FILE *stream, const char *text)
{
	const unsigned char *c = (const unsigned char *)text;

	for (size_t length; *c; c += length ? length : 1) {
		length = utf8_length(c);
		if (!length || *c < ' ' || *c == 0x7f || (*c == 0xc2 && c[1] < 0xa0))
			fputc('?', stream);
		else
			fwrite(c, 1, length, stream);
	}
}

json_t *tool_integer(uint64_t value)
{
	return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value);
}

double tool_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

const char *tool_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

struct keyed {
	double key;
	size_t index;
	json_t *item;
};

static int by_key(const void *left, const void *right)
{
	const struct keyed *a = left, *b = right;

	if (a->key < b->key || a->key > b->key)
		return a->key < b->key ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

void tool_sort(json_t *list, double (*key)(const json_t *item))
{
	const size_t count = json_array_size(list);
	struct keyed *items = tool_allocate(count, sizeof(*items));

	for (size_t i = 0; i < count; i++) {
		json_t *item = json_incref(json_array_get(list, i));

		items[i] = (struct keyed){ key(item), i, item };
	}
	qsort(items, count, sizeof(*items), by_key);
	for (size_t i = 0; i < count; i++)
		json_array_set_new(list, i, items[i].item);
	free(items);
}

/* Three digits or so, and the first unit that keeps the value under step. */
static struct words scaled(double value, double step, const char *const *units)
{
	struct words words;

	for (; fabs(value) >= step && units[1]; units++)
		value /= step;
	snprintf(words.text, sizeof(words.text), fabs(value) < 999 ? "%.3g %s" : "%.0f %s", value,
		 *units);
	return words;
}

struct words tool_bytes(double bytes)
{
	return scaled(bytes, 1024,
		      (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL });
}

struct words tool_seconds(double seconds)
{
	return scaled(seconds * 1e6, 1000, (const char *[]){ "us", "ms", "s", NULL });
}

/* Neither 0% nor 100% unless it is. */
struct words tool_percent(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;
	struct words words = { "<0.1%" };

	if (percent > 99.9 && percent < 100)
		percent = 99.9;
	if (percent <= 0 || percent >= 0.1)
		snprintf(words.text, sizeof(words.text), "%.1f%%", percent);
	return words;
}

void tool_print_json(json_t *document)
{
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	putchar('\n');
	json_decref(document);
}

int tool_fail(int status, const char *format, ...)
{
	char message[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fputs("omh: ", stderr);
	tool_print(stderr, message);
	fputs(status == EXIT_USAGE ? " (see omh --help)\n" : "\n", stderr);
	return status;
}

int tool_bad_option(int option, char **argv)
{
	if (option == ':')
		return tool_fail(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
	if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
		return tool_fail(EXIT_USAGE, "%s has no option -%c", argv[0], optopt);
	return tool_fail(EXIT_USAGE, "%s has no option %s", argv[0], argv[optind - 1]);
}

void *tool_allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
	return memory;
}
