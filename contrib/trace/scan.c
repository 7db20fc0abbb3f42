/* The words, numbers and names in a line of a trace. */
#include "scan.h"

bool take(const char **at, const char *token)
{
	const char *c = *at;

	while (*c == ' ' || *c == '\t')
		c++;
	for (; *token; token++, c++)
		if (*c != *token)
			return false;
	*at = c;
	return true;
}

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	c |= 'a' ^ 'A';
	return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

bool take_number(const char **at, uint64_t limit, uint64_t *value)
{
	unsigned base = take(at, "0x") || take(at, "0X") ? 16 : 10, digit;
	const char *first;

	if (base == 10)
		take(at, "");
	for (first = *at, *value = 0; (digit = digit_value(**at)) < base; ++*at)
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	return *at != first && *value <= limit;
}

void take_name(const char **at, char *name, size_t size)
{
	size_t length = 0;

	for (const char *c = *at; *c && *c != ','; *at = ++c) {
		char byte = *c;

		if (byte == '%' && digit_value(c[1]) < 16 && digit_value(c[2]) < 16) {
			byte = (char)(digit_value(c[1]) << 4 | digit_value(c[2]));
			c += 2;
		}
		if (length < size - 1 && byte)
			name[length++] = byte;
	}
	name[length] = '\0';
}
