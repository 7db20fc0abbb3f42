/* The buffers of a workload: the same layout and order for every contender. */
#include <stdlib.h>

#include "workload.h"

/* Too long for a branch predictor to learn. */
enum {
	SHORTEST_ORDER = 16 * BATCH
};

static char **buffers, **order;
static size_t order_length, position;

size_t random_below(size_t limit)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (size_t)nrand48(seed) % limit;
}

void buffers_create(void)
{
	size_t count = parameters.regions, length = parameters.length, stride = parameters.stride;
	char *area = map_aligned(count * stride);

	buffers = allocate(count, sizeof(*buffers));
	for (size_t i = 0; i < count; i++) {
		size_t slack = (stride - length) / page_size;

		buffers[i] = area + i * stride + (slack ? random_below(slack) * page_size : 0);
	}

	order_length =
		count < SHORTEST_ORDER ? SHORTEST_ORDER : (count + BATCH - 1) / BATCH * BATCH;
	order = allocate(order_length, sizeof(*order));
	for (size_t i = 0, next = 0; i < order_length; i++) {
		size_t other = random_below(i + 1);

		order[i] = order[other];
		order[other] = buffers[next];
		next = next + 1 < count ? next + 1 : 0;
	}
}

void buffers_register(void)
{
	buffers_create();

	size_t count = parameters.regions;
	struct counts before = read_counts();
	double memory = anonymous_bytes();
	uint64_t start = now();

	run.get_put(buffers, count, parameters.length);
	report("fill_ns", (double)(now() - start) / (double)count);
	report("region_bytes", (anonymous_bytes() - memory) / (double)count);
	expect(&before, count, count, count);

	/* A thread's first hit on a region can cost more than the rest, so it has its own figure.
	 */
	before = read_counts();
	start = now();
	for (size_t done = 0; done < count; done += BATCH)
		run.get_put(order + done, count - done < BATCH ? count - done : BATCH,
			    parameters.length);
	report("first_hit_ns", (double)(now() - start) / (double)count);
	expect(&before, count, 0, 0);
	run.get_put(buffers, count, parameters.length);
}

char *buffer_at(size_t index)
{
	return buffers[index];
}

char *const *buffers_next(void)
{
	position = position + BATCH < order_length ? position + BATCH : 0;
	return order + position;
}
