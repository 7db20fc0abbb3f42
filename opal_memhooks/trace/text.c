/* Numbers and names as the trace spells them. Hook context. */
#include "trace/text.h"

#include <string.h>

#define NAME_BYTES 1024 /* so that a line with a name stays within 4096 bytes */

void omh_put_char(struct omh_output *output, char c)
{
	if (output->used < output->size - 1)
		output->text[output->used++] = c;
	output->text[output->used] = '\0';
}

void omh_put(struct omh_output *output, const char *string)
{
	while (*string)
		omh_put_char(output, *string++);
}

void omh_put_number(struct omh_output *output, const char *label, uint64_t value, unsigned base)
{
	char digits[21] = "", *first = digits + 20;

	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	omh_put(output, label);
	omh_put(output, first);
}

void omh_put_name(struct omh_output *output, const char *label, const char *name)
{
	omh_put(output, label);
	for (size_t i = 0; name && name[i] && i < NAME_BYTES; i++) {
		const unsigned char c = (unsigned char)name[i];

		if (c > ' ' && c < 127 && !strchr("%,/", c))
			omh_put_char(output, name[i]);
		else
			omh_put_number(output, c < 16 ? "%0" : "%", c, 16);
	}
}
