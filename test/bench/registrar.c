/* The registrar that every contender is given. */
#include "workload.h"

_Alignas(128) struct tally tally;
void (*during_registration)(void);

static int reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	size_t mask = page_size - 1;
	/* libfabric passes bytes, but it is pages that a device pins. */
	size_t bytes = (((uintptr_t)addr & mask) + length + mask) & ~mask;
	size_t total = atomic_fetch_add(&tally.bytes, bytes) + bytes;

	(void)context, (void)access;
	if (total > tally.peak_bytes)
		tally.peak_bytes = total;
	tally.regions++;
	tally.registrations++;
	tally.registered_bytes += bytes;
	if (during_registration)
		during_registration();
	*key = (void *)bytes;
	return 0;
}

static void dereg(void *context, void *key)
{
	(void)context;
	tally.regions--;
	tally.bytes -= (size_t)key;
}

const struct omh_registrar registrar = { .size = sizeof(registrar), .reg = reg, .dereg = dereg };
