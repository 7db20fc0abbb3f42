#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static OMH_TLS char sentence[OMH_ERROR_SIZE];
static OMH_TLS unsigned serial;

const char *omh_last_error(void)
{
	return serial ? sentence : "no call has failed in this thread";
}

unsigned omh_error_serial(void)
{
	return serial;
}

int omh_set_error(int error, const char *format, ...)
{
	char text[OMH_ERROR_SIZE]; /* an argument may be the last sentence */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format ? format : "no cause was given", arguments);
	va_end(arguments);
	/* What users typed must not drive a terminal. */
	for (char *c = text; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '\177')
			*c = '?';
	memcpy(sentence, text, strlen(text) + 1);
	serial++;
	return error;
}

int omh_error_null(const char *function, const char *argument)
{
	return omh_set_error(-EINVAL, "%s: %s is a null pointer", function, argument);
}

int omh_check_range(const char *function, const void *addr, size_t length)
{
	uintptr_t end;

	if (!addr)
		return omh_error_null(function, "addr");
	if (!length)
		return omh_set_error(-EINVAL, "%s: the length is zero", function);
	if (__builtin_add_overflow((uintptr_t)addr, length, &end) || end > -omh_page_size)
		return omh_set_error(-EINVAL, "%s: %zu bytes at %p wrap around the address space",
				     function, length, addr);
	return 0;
}
