/*
 * Each thread's sentence about its last failure. Any context: nothing here allocates or waits.
 *
 * A sentence is too long for static TLS, of which a late dlopen finds little left, and every other
 * kind of thread-local storage can call malloc. So a thread draws a ticket for a slot in a ring.
 */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SLOTS 2048

/* Static, because a mapping made now could land in a hole that the program means to fill. */
static char sentences[SLOTS][OMH_ERROR_SIZE];
static _Atomic unsigned tickets;
static OMH_TLS unsigned ticket, serial;

/* How many tickets have been drawn since this thread's. */
static unsigned ticket_age(void)
{
	return atomic_load_explicit(&tickets, memory_order_relaxed) - 1 - ticket;
}

/* Keeps a slot while it is young, so that a thread that fails often does not turn the ring. */
static char *slot_to_write(void)
{
	if (!serial || ticket_age() >= SLOTS / 2)
		ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed);
	return sentences[ticket % SLOTS];
}

const char *omh_last_error(void)
{
	if (!serial)
		return "no call has failed in this thread";
	if (ticket_age() >= SLOTS)
		return "the cause is forgotten: over a thousand other threads have failed since";
	return sentences[ticket % SLOTS];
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
	memcpy(slot_to_write(), text, strlen(text) + 1);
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
