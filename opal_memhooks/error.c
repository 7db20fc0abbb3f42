#include "error.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os.h"

/* Anything larger is an uninitialised size, and not safe to follow. */
#define STRUCT_SIZE_MAX 65536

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

static int check_size(const size_t *theirs, size_t least, const char *name)
{
	if (!theirs)
		return omh_set_error(-EINVAL, "the pointer to struct %s is null", name);
	if (*theirs >= least && *theirs <= STRUCT_SIZE_MAX)
		return 0;
	return omh_set_error(*theirs < least ? -EINVAL : -E2BIG,
			     "the size field of struct %s is %zu: set it to its sizeof, %zu", name,
			     *theirs, least);
}

int omh_struct_read(void *ours, size_t size, const void *theirs, const char *name)
{
	const int error = check_size(theirs, size, name);

	if (error)
		return error;
	for (size_t i = size; i < *(const size_t *)theirs; i++)
		if (((const char *)theirs)[i])
			return omh_set_error(
				-E2BIG, "struct %s sets a field that this release does not know",
				name);
	memcpy(ours, theirs, size);
	return 0;
}

int omh_struct_write(void *theirs, const void *ours, size_t size, const char *name)
{
	const int error = check_size(theirs, size, name);

	if (error)
		return error;
	memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, size - sizeof(size_t));
	memset((char *)theirs + size, 0, *(size_t *)theirs - size);
	return 0;
}

static bool is_first(const char *what)
{
	static _Atomic(const char *) said[8];

	for (size_t i = 0; i < sizeof(said) / sizeof(said[0]); i++) {
		const char *earlier = NULL;

		if (atomic_compare_exchange_strong(&said[i], &earlier, what))
			return true;
		if (!strcmp(earlier, what))
			break;
	}
	return false;
}

/* A warning must not block the host, cancel it, or raise SIGPIPE in it. */
static bool say(const char *line, size_t length)
{
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };
	int cancel_state;
	bool said;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	said = poll(&output, 1, 0) == 1 && !(output.revents & (POLLERR | POLLHUP)) &&
	       write(STDERR_FILENO, line, length) > 0;
	pthread_setcancelstate(cancel_state, NULL);
	return said;
}

void omh_warn(const char *what, const char *why)
{
	const char *const parts[] = { "opal_memhooks: ", what, ": ", why };
	const int saved_errno = errno;
	char line[1024];
	size_t length = 0;

	if (!is_first(what))
		return;
	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		for (const char *c = parts[i]; *c && length < sizeof(line) - 1; c++)
			line[length++] = *c;
	line[length++] = '\n';
	say(line, length);
	errno = saved_errno;
}
