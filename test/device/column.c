/*
 * column VENDOR VARIANT: a line of "route|outcome" for each route, on whichever model driver the
 * library path has. An outcome counts only if the bytes in the pinned pages bear it out.
 */
#include "column.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char *variant;
static bool *sent_old_bytes;

static uint64_t transfer(const void *key)
{
	*sent_old_bytes |= adapter_is_stale(key);
	return adapter_serial(key);
}

static uint64_t use(void *addr, size_t length)
{
	return column_use(addr, length, transfer);
}

static bool start(const struct omh_gpu *gpu)
{
	return column_start(gpu, adapter_open(), variant);
}

static void probe_pins(const void *arg, void *result)
{
	*(bool *)result = adapter_open();
}

int main(int argc, char **argv)
{
	const struct device_subject subject = { start, use };
	const struct omh_vendor *vendor = NULL;
	bool can_pin = false;

	for (size_t i = 0; argc == 3 && i < OMH_VENDORS; i++)
		if (!strcmp(argv[1], omh_vendors[i]->name))
			vendor = omh_vendors[i];
	if (!vendor)
		return fputs("usage: column cuda|rocm|ze VARIANT\n", stderr), 2;
	if (!device_in_child(probe_pins, NULL, &can_pin, sizeof(can_pin)) || !can_pin)
		return fputs("SKIP: io_uring is denied\n", stderr), 77;
	variant = argv[2];
	sent_old_bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (const struct device_route *route = device_routes_of(vendor); route->name; route++) {
		*sent_old_bytes = false;
		const struct device_verdict verdict = device_route_try(vendor, route, &subject);

		printf("%s|%s%s%s%s\n", route->name, device_outcome_name(verdict.outcome),
		       *verdict.why ? ": " : "", verdict.why,
		       *sent_old_bytes == (verdict.outcome == DEVICE_STALE)
			       ? ""
			       : ", but the bytes say otherwise");
	}
	return EXIT_SUCCESS;
}
