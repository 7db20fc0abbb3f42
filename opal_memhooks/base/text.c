#include "base/text.h"

#include <string.h>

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
	static const char malformed[] = "expected a number such as 4096, 64M or 1.5 GiB";
	static const char units[] = "kmgt";
	size_t whole = 0, fraction = 0, scale = 1, unit = 1;
	struct omh_text suffix;
	const char *letter;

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
