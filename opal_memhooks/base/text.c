/* Parsing what users type. Any thread, with no allocation. */
#include "base/text.h"

#include <stdint.h>
#include <string.h>

#define LETTERS_MAX 64

/* Not <ctype.h>: the host's locale must not change what a setting means. */
static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static int lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

struct omh_text omh_text_trim(const char *start, size_t length)
{
	for (; length && is_space(*start); length--)
		start++;
	while (length && is_space(start[length - 1]))
		length--;
	return (struct omh_text){ start, length };
}

bool omh_text_is(struct omh_text text, const char *word)
{
	for (size_t i = 0; i < text.length; i++)
		if (lower(text.start[i]) != word[i])
			return false;
	return !word[text.length];
}

/* Whether at most this many letters must be added, dropped or changed. */
static bool is_near(const char *a, const char *b, unsigned edits)
{
	for (; *a && *a == *b; a++)
		b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= edits;
	return edits && (is_near(a + 1, b, edits - 1) || is_near(a, b + 1, edits - 1) ||
			 is_near(a + 1, b + 1, edits - 1));
}

/* Copies its letters in lower case, and gives a sum that does not depend on their order. */
static size_t letters_of(struct omh_text text, char letters[LETTERS_MAX])
{
	size_t count = 0, sum = 0;

	for (size_t i = 0; i < text.length && count < LETTERS_MAX - 1; i++) {
		const int c = lower(text.start[i]);

		if (c >= 'a' && c <= 'z') {
			letters[count++] = (char)c;
			sum += (size_t)1 << 2 * (c - 'a');
		}
	}
	letters[count] = '\0';
	return sum;
}

bool omh_text_resembles(struct omh_text text, const char *name)
{
	char typed[LETTERS_MAX], real[LETTERS_MAX];

	if (letters_of(text, typed) == letters_of((struct omh_text){ name, strlen(name) }, real))
		return true;
	return strstr(typed, real) ||
	       (strlen(typed) >= 3 && !strncmp(typed, real, strlen(typed))) ||
	       is_near(typed, real, strlen(real) > 5 ? 2 : 1);
}

struct omh_text omh_setting_stem(const char *variable)
{
	static const char *const prefixes[] = { "OMH_", "OPAL_MEMHOOKS_" };

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(prefixes[0]); i++) {
		const size_t length = strlen(prefixes[i]);

		if (!strncmp(variable, prefixes[i], length))
			return (struct omh_text){ variable + length,
						  strcspn(variable + length, "=") };
	}
	return (struct omh_text){ NULL, 0 };
}

const char *omh_parse_flag(const char *value, bool *flag)
{
	static const char *const words[] = { "0",     "1",    "off", "on", "no",       "yes",
					     "false", "true", "n",   "y",  "disabled", "enabled" };

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		if (omh_text_is(omh_text_trim(value, strlen(value)), words[i])) {
			*flag = i % 2;
			return NULL;
		}
	return "expected on or off";
}

const char *omh_parse_size(const char *value, size_t *size)
{
	static const char malformed[] =
		"expected a number such as 4096, 64M or 1.5 GiB, or unlimited";
	static const char units[] = "kmgt";
	size_t whole = 0, fraction = 0, scale = 1, unit = 1;
	struct omh_text suffix;
	const char *letter;

	if (omh_text_is(omh_text_trim(value, strlen(value)), "unlimited")) {
		*size = SIZE_MAX;
		return NULL;
	}
	value = omh_text_trim(value, strlen(value)).start;
	if (!is_digit(*value))
		return malformed;
	for (; is_digit(*value); value++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, (size_t)(*value - '0'), &whole))
			return "the number is too large";
	if (*value == '.' && is_digit(value[1]))
		for (value++; is_digit(*value); value++)
			if (scale < 1000000) {
				fraction = fraction * 10 + (size_t)(*value - '0');
				scale *= 10;
			}

	suffix = omh_text_trim(value, strlen(value));
	letter = suffix.length ? strchr(units, lower(*suffix.start)) : NULL;
	if (letter) {
		unit <<= 10 * (letter - units + 1);
		suffix = (struct omh_text){ suffix.start + 1, suffix.length - 1 };
	}
	if (suffix.length && !omh_text_is(suffix, "b") &&
	    !(letter ? omh_text_is(suffix, "ib") || omh_text_is(suffix, "i")
		     : omh_text_is(suffix, "bytes")))
		return malformed;
	if (scale > 1 && !letter)
		return "a fraction needs a unit; write thousands with no separator";
	if (__builtin_mul_overflow(whole, unit, size) ||
	    __builtin_add_overflow(*size, fraction * unit / scale, size))
		return "the number is too large";
	return NULL;
}
