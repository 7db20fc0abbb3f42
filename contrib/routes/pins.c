/* The oracle. A fixed buffer of io_uring goes on showing the pages that it pinned, as a NIC does.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "routes.h"

static int mock_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)length, (void)access;
	*key = addr;
	return 0;
}

static void mock_dereg(void *context, void *key)
{
	(void)context, (void)key;
}

static const struct omh_registrar mock = { .size = sizeof(mock),
					   .reg = mock_reg,
					   .dereg = mock_dereg };

#ifdef ROUTES_WITH_URING
#include "components/registrar/uring/opal_memhooks_uring.h"

static struct omh_uring *uring;

const char *route_pins_open(void)
{
	static char why[200];

	if (!omh_uring_open(&uring))
		return NULL;
	snprintf(why, sizeof(why), "%s", omh_last_error());
	return why;
}

void route_pins_close(void)
{
	omh_uring_close(uring);
	uring = NULL;
}

const struct omh_registrar *route_pins_registrar(void)
{
	return uring ? omh_uring_registrar(uring) : &mock;
}

int route_pins_check(void *key, struct route_span span)
{
	char copy[16 << 10];
	int error = uring ? 0 : -ENOTSUP;

	for (size_t done = 0; done < span.length && !error; done += sizeof(copy)) {
		size_t step = span.length - done < sizeof(copy) ? span.length - done : sizeof(copy);

		error = omh_uring_peek(uring, key, span.start + done, step, copy);
		if (!error && memcmp(copy, span.start + done, step) != 0)
			error = -ESTALE;
	}
	return error;
}
#else
const char *route_pins_open(void)
{
	return "this build has no io_uring registrar";
}

void route_pins_close(void)
{
}

const struct omh_registrar *route_pins_registrar(void)
{
	return &mock;
}

int route_pins_check(void *key, struct route_span span)
{
	(void)key, (void)span;
	return -ENOTSUP;
}
#endif
