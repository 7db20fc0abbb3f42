/*
 * What a device hit adds to the device's query, on the first GPU of each runtime that the library
 * path has. Processor time, and the least of many short rounds, so that a busy machine will do.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "components/device/common/gpu.h"
#include "opal_memhooks_null.h"

#define ROUNDS 200
#define CALLS 2000

static struct omh_buffer buffer;
static struct omh_cache *cache;

static void query(void)
{
	const struct omh_device *device = &buffer.gpu->device;
	struct omh_chunk chunk = { .size = sizeof(chunk) };

	device->query(device->context, buffer.addr, &chunk);
}

static void hit(void)
{
	struct omh_ref *ref;

	if (omh_cache_get(cache, buffer.addr, buffer.length, OMH_ACCESS_REMOTE_READ, &ref))
		errx(EXIT_FAILURE, "%s", omh_last_error());
	omh_cache_put(cache, ref);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void measure(void (*work)(void), double *least)
{
	const double start = now();

	for (int i = 0; i < CALLS; i++)
		work();
	const double each = (now() - start) / CALLS;

	*least = each < *least ? each : *least;
}

int main(void)
{
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = omh_null_registrar() };

	for (size_t i = 0; i < OMH_VENDORS; i++) {
		double queries = 1e9, hits = 1e9;

		buffer = (struct omh_buffer){ .length = OMH_PIECE };
		if (omh_gpu_open(omh_vendors[i], 0, &buffer.gpu))
			continue;
		attr.device = &buffer.gpu->device;
		if (omh_init() || omh_cache_create(&attr, &cache) ||
		    omh_vendors[i]->enter(&buffer) || omh_vendors[i]->allocate(&buffer))
			errx(EXIT_FAILURE, "%s: no cache, or no memory", buffer.gpu->name);
		for (int round = 0; round < ROUNDS; round++) {
			measure(query, &queries);
			measure(hit, &hits);
		}
		printf("%s: a query takes %.1f ns, and a get and put %.1f ns\n", buffer.gpu->name,
		       queries, hits);
	}
	return EXIT_SUCCESS;
}
