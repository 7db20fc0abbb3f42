/* The workloads in which every timed get is a hit. */
#include <err.h>
#include <sched.h>
#include <stdlib.h>

#include "workload.h"

enum {
	HANDFUL = 64, /* references that pass to another thread at a time */
	BURST = 16,   /* hits between two readings of the clock, for latencies */
	MAX_WARM_UP_NS = 100 * 1000 * 1000,
	MAX_LATENCIES = 1 << 20,
	SLOW_REGISTRATION_NS = 10 * 1000 * 1000,
};

/* What two threads write lies apart, and apart from what they read. */
static struct {
	_Alignas(128) _Atomic size_t value;
} own_gets, helper_gets, handed, returned, stalling;

static _Alignas(128) void *refs[BATCH];
static char *own[2][BATCH];
static double *latencies;

static void sample_hits(size_t (*step)(void))
{
	struct counts before = read_counts();
	size_t gets = 0;

	/* Other contenders have had the processor's caches since the last sample. */
	for (uint64_t end = now() + MAX_WARM_UP_NS; gets < 2 * parameters.regions && now() < end;)
		gets += repeat(step).operations;

	struct timing timing = repeat(step);

	gets += timing.operations;
	expect(&before, gets, 0, 0);
	report_timing(timing);
	report_barriers(&before, gets);
}

static size_t step_hit(void)
{
	run.get_put(buffers_next(), BATCH, parameters.length);
	return BATCH;
}

static void sample_hit(void)
{
	sample_hits(step_hit);
}

static size_t step_key(void)
{
	if (run.get_key_put(buffers_next(), BATCH, parameters.length) != BATCH * parameters.length)
		errx(EXIT_FAILURE, "a hit gave a key that the registrar did not");
	return BATCH;
}

static void sample_key(void)
{
	sample_hits(step_key);
}

/* ---- BATCH references are out all the time ---- */

static void set_up_held(void)
{
	buffers_register();
	run.get(buffers_next(), BATCH, parameters.length, refs);
}

static size_t step_held(void)
{
	run.put_get(buffers_next(), BATCH, parameters.length, refs);
	return BATCH;
}

static void sample_held(void)
{
	sample_hits(step_held);
}

/* ---- Two threads: the first on the first buffer, the second on the last ---- */

static void set_up_pair(void)
{
	buffers_register();
	for (size_t i = 0; i < BATCH; i++) {
		own[0][i] = buffer_at(0);
		own[1][i] = buffer_at(parameters.regions - 1);
	}
}

/* Gives the gets of both threads. */
static size_t step_first(void)
{
	static size_t counted;
	size_t earlier = counted;

	run.get_put(own[0], BATCH, parameters.length);
	own_gets.value += BATCH;
	counted = helper_gets.value;
	return BATCH + counted - earlier;
}

static void step_second(void)
{
	run.get_put(own[1], BATCH / 4, parameters.length);
	helper_gets.value += BATCH / 4;
}

static void sample_pair(void)
{
	struct counts before = read_counts();
	size_t earlier = own_gets.value + helper_gets.value;

	repeat(step_first);
	report("alone_ns", repeat(step_first).each_ns);
	helper_start(step_second);
	repeat(step_first);

	struct timing timing = repeat(step_first);

	helper_stop();

	size_t gets = own_gets.value + helper_gets.value - earlier;

	expect(&before, gets, 0, 0);
	report_barriers(&before, gets);
	timing.each_ns *= 2;
	report_timing(timing);
}

/* ---- One thread gets and the other puts, with refs as a ring between them ---- */

static void wait_for_ring(size_t most)
{
	while (handed.value - returned.value > most)
		sched_yield();
}

static size_t step_hand_over(void)
{
	char *const *buffers = buffers_next();

	for (size_t i = 0; i < BATCH; i += HANDFUL) {
		wait_for_ring(BATCH - HANDFUL);
		run.get(buffers + i, HANDFUL, parameters.length, refs + i);
		handed.value += HANDFUL;
	}
	return BATCH;
}

static void step_take_over(void)
{
	size_t done = returned.value, count = handed.value - done;

	if (!count) {
		sched_yield();
		return;
	}
	for (size_t end = done + count; done < end; done += HANDFUL) {
		run.put(refs + done % BATCH, HANDFUL);
		returned.value = done + HANDFUL;
	}
}

static void sample_handoff(void)
{
	helper_start(step_take_over);
	sample_hits(step_hand_over);
	wait_for_ring(0);
	helper_stop();
}

/* ---- Latency while the other thread spends 10 ms inside a registration, or outside any ---- */

static void stall(void)
{
	stalling.value = true;
	spin(SLOW_REGISTRATION_NS);
	stalling.value = false;
}

static void step_register_slowly(void)
{
	char *buffer = map(page_size);

	run.get_put(&buffer, 1, page_size);
	helper_gets.value++;
	/* The timed thread gets its turn, however unfair the cache's lock. */
	spin(SLOW_REGISTRATION_NS / 20);
}

static void set_up_latency(void)
{
	set_up_pair();
	latencies = allocate(MAX_LATENCIES, sizeof(*latencies));
}

/* Only bursts that start during a stall count: else a cache that blocks would hide its one long
 * wait among the quick hits that follow. */
static size_t time_bursts(void (*other)(void), const char *name)
{
	size_t count = 0;

	helper_start(other);
	for (uint64_t end = now() + SLOW_REGISTRATION_NS; !count || now() < end;) {
		if (!stalling.value || count == MAX_LATENCIES)
			continue;

		uint64_t start = now();

		run.get_put(own[0], BURST, parameters.length);
		latencies[count++] = (double)(now() - start);
	}
	helper_stop();
	report(name, percentile(latencies, count, 0.99));
	return count * BURST;
}

static void sample_latency(void)
{
	struct counts before = read_counts();
	size_t gets = time_bursts(stall, "quiet_ns");

	helper_gets.value = 0;
	during_registration = stall;
	gets += time_bursts(subject->keeps_nothing ? stall : step_register_slowly, "ns");
	during_registration = NULL;
	expect(&before, gets + helper_gets.value, helper_gets.value, helper_gets.value);
}

/* ---- No cache: the cost of a load that misses the processor's caches, as a yardstick ---- */

static void **chain;

static void set_up_chase(void)
{
	size_t words = 64 / sizeof(*chain), lines = parameters.length / 64;

	chain = allocate(lines, 64);
	for (size_t i = 0; i < lines; i++) { /* Sattolo's shuffle: one cycle through all */
		size_t other = i ? random_below(i) : 0;

		chain[i * words] = chain[other * words];
		chain[other * words] = &chain[i * words];
	}
}

static size_t step_chase(void)
{
	for (size_t i = 0; i < BATCH; i++)
		chain = *chain;
	return BATCH;
}

static void sample_chase(void)
{
	report_timing(repeat(step_chase));
}

const struct workload hit_workloads[] = {
	{ "chase", set_up_chase, sample_chase },
	{ "hit", buffers_register, sample_hit },
	{ "key", buffers_register, sample_key },
	{ "held", set_up_held, sample_held },
	{ "pair", set_up_pair, sample_pair },
	{ "handoff", buffers_register, sample_handoff },
	{ "latency", set_up_latency, sample_latency },
	{ 0 },
};
