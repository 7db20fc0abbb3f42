/* The workloads in which regions come and go. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "private.h"
#include "workload.h"

enum {
	STEP = 32,
	MAX_BACKLOG = 1024, /* invalidated regions that a cache may not yet have deregistered */
	MAX_PAIRS = 1 << 16,
	PATIENCE_NS = 100 * 1000 * 1000, /* for a pair that is not preempted */
};

static _Alignas(128) _Atomic size_t helper_gets;
static _Alignas(128) char *area;

/* Through a pointer, as a call into libc is: that jump is often mispredicted after the kernel. */
static long (*volatile bare_syscall)(long, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
				     uintptr_t) = omh_syscall;

static inline __attribute__((always_inline)) void release(long number, bool hooked, char *buffer,
							  size_t length)
{
	long failed;

	if (!hooked)
		failed = bare_syscall(number, (uintptr_t)buffer, length, MADV_DONTNEED, 0, 0, 0);
	else if (number == SYS_munmap)
		failed = munmap(buffer, length);
	else
		failed = madvise(buffer, length, MADV_DONTNEED);
	if (failed)
		errx(EXIT_FAILURE, "system call %ld failed", number);
}

/*
 * The kernel's time for one call differs between processes, with their mappings, by more than a
 * cache adds to it. So each block of STEP operations is paired, in the same process, with a block
 * of the bare system calls, which no hook sees. A block gives its time.
 */
struct pairs {
	size_t count, operations;
	double added[MAX_PAIRS], total_added, total_bare; /* for one operation */
};

static struct pairs *time_pairs(uint64_t (*block)(bool hooked))
{
	static struct pairs pairs;
	uint64_t end = now() + 2 * parameters.microseconds * 1000;

	block(true);
	block(false);
	pairs.count = 0;
	pairs.operations = STEP;
	pairs.total_added = pairs.total_bare = 0;
	was_preempted();
	do {
		uint64_t hooked = block(true), bare = block(false);

		/* The other way round too, so that the order plays no part. */
		bare += block(false);
		hooked += block(true);
		pairs.operations += (size_t)2 * STEP;
		if (was_preempted() && (pairs.count || now() < end + PATIENCE_NS))
			continue;
		pairs.added[pairs.count] = ((double)hooked - (double)bare) / (2 * STEP);
		pairs.total_added += pairs.added[pairs.count++];
		pairs.total_bare += (double)bare / (2 * STEP);
	} while (!pairs.count || (pairs.count < MAX_PAIRS && now() < end));
	report("bare_ns", pairs.total_bare / (double)pairs.count);
	return &pairs;
}

/* The same address comes back each time, so a stale hit shows as a missing registration. */
static void expect_misses(const struct counts *before, size_t misses)
{
	expect(before, misses + helper_gets, misses, misses);
	expect_regions(parameters.regions + MAX_BACKLOG);
	report_barriers(before, misses);
	helper_gets = 0;
}

/* The mean, since a cache may save its work up. */
static void sample_misses(uint64_t (*block)(bool hooked), void (*other)(void))
{
	struct counts before = read_counts();

	if (other)
		helper_start(other);

	const struct pairs *pairs = time_pairs(block);

	if (other)
		helper_stop();
	expect_misses(&before, pairs->operations);
	report("ns", pairs->total_added / (double)pairs->count);
	report("total_ns", (pairs->total_added + pairs->total_bare) / (double)pairs->count);
}

/* ---- Map, miss, put, unmap; each cache deregisters in a later call ---- */

static uint64_t block_cycle(bool hooked)
{
	size_t length = parameters.length;
	uint64_t start = now();

	for (size_t i = 0; i < STEP; i++) {
		char *buffer = hooked ? map(length)
				      : (char *)bare_syscall(SYS_mmap, 0, length, MAP_RIGHTS,
							     MAP_FLAGS, (uintptr_t)-1, 0);

		if (hooked)
			run.get_put(&buffer, 1, length);
		release(SYS_munmap, hooked, buffer, length);
	}
	return now() - start;
}

static void hit_bystanders(size_t count)
{
	run.get_put(buffers_next(), count, parameters.length);
	helper_gets += count;
}

static void step_hit(void)
{
	hit_bystanders(STEP);
}

/* A hit every 100 microseconds, so that the cache knows the thread. */
static void step_compute(void)
{
	hit_bystanders(1);
	spin(100000);
}

static void sample_cycle(void)
{
	sample_misses(block_cycle, NULL);
}

static void sample_cycle_computing(void)
{
	sample_misses(block_cycle, step_compute);
}

static void sample_cycle_hitting(void)
{
	sample_misses(block_cycle, step_hit);
}

/* ---- One buffer, registered and invalidated over and over ---- */

static void set_up_span(void)
{
	/* One page off, since that splits a large region into the most pieces. */
	area = map_aligned(parameters.length + page_size) + page_size;
}

static uint64_t block_span(bool hooked)
{
	uint64_t start = now();

	for (size_t i = 0; i < STEP; i++) {
		if (hooked)
			run.get_put(&area, 1, parameters.length);
		release(SYS_madvise, hooked, area, parameters.length);
	}
	return now() - start;
}

static void sample_span(void)
{
	sample_misses(block_span, NULL);
}

/* ---- A release over regions that are invalid, and that no call has collected ---- */

static uint64_t block_dead(bool hooked)
{
	char *const first = buffer_at(0);
	const size_t length =
		(size_t)(buffer_at(parameters.regions - 1) - first) + parameters.length;
	uint64_t start = now();

	for (size_t i = 0; i < STEP; i++)
		release(SYS_madvise, hooked, first, length);
	return now() - start;
}

static void sample_dead(void)
{
	struct pairs *pairs = time_pairs(block_dead);

	report("ns", percentile(pairs->added, pairs->count, 0.5));
}

/* ---- Far more buffers than the limit, each used in turn ---- */

static size_t step_evict(void)
{
	run.get_put(buffers_next(), BATCH, parameters.length);
	return BATCH;
}

static void set_up_evict(void)
{
	buffers_create();
	for (size_t used = 0; used < 2 * parameters.max_regions;)
		used += step_evict();
}

static void sample_evict(void)
{
	struct counts before = read_counts();
	struct timing warm_up = repeat(step_evict), timing = repeat(step_evict);
	size_t gets = warm_up.operations + timing.operations;

	/* Only an exact LRU misses every time. */
	expect(&before, gets, gets - gets / 50, gets);
	expect_regions(parameters.max_regions + 1);
	report_timing(timing);
	report_barriers(&before, gets);
}

/* ---- What the hooks add to a release that touches no region ---- */

static uint64_t block_unregistered(long number, bool hooked)
{
	char *pages = map(STEP * page_size);
	uint64_t start = now();

	for (size_t i = 0; i < STEP; i++)
		release(number, hooked, pages + i * page_size, page_size);

	uint64_t elapsed = now() - start;

	release(SYS_munmap, false, pages, STEP * page_size);
	return elapsed;
}

static uint64_t block_munmap(bool hooked)
{
	return block_unregistered(SYS_munmap, hooked);
}

static uint64_t block_madvise(bool hooked)
{
	return block_unregistered(SYS_madvise, hooked);
}

/* The median, since one interrupt outweighs a thousand hooks. */
static void sample_unregistered(uint64_t (*block)(bool hooked))
{
	struct pairs *pairs = time_pairs(block);
	struct counts before = read_counts();

	run.get_put(buffers_next(), BATCH, parameters.length);
	expect(&before, BATCH, 0, 0);
	report("ns", percentile(pairs->added, pairs->count, 0.5));
}

static void sample_munmap(void)
{
	sample_unregistered(block_munmap);
}

static void sample_madvise(void)
{
	sample_unregistered(block_madvise);
}

/* ---- Many threads in a ring: each hits and frees the buffer that the one before registered ----
 */

static sem_t *turns;

static void take_turn(void)
{
	if (area) {
		run.get_put(&area, 1, parameters.length);
		helper_gets++;
		release(SYS_munmap, true, area, parameters.length);
	}
	area = map(parameters.length);
	run.get_put(&area, 1, parameters.length);
}

static void wait_for(sem_t *turn)
{
	while (sem_wait(turn))
		;
}

static void *ring_main(void *turn)
{
	size_t index = (size_t)((sem_t *)turn - turns);

	pin(index % 2);
	for (;;) {
		wait_for(turn);
		take_turn();
		sem_post(&turns[(index + 1) % parameters.threads]);
	}
	return NULL;
}

static size_t step_ring(void)
{
	take_turn();
	sem_post(&turns[1]);
	wait_for(&turns[0]);
	return parameters.threads;
}

static void set_up_ring(void)
{
	pthread_t thread;

	if (parameters.threads < 2)
		errx(EXIT_FAILURE, "a ring needs two threads or more");
	turns = allocate(parameters.threads, sizeof(*turns));
	for (size_t i = 0; i < parameters.threads; i++) {
		sem_init(&turns[i], 0, 0);
		errno = i ? pthread_create(&thread, NULL, ring_main, &turns[i]) : 0;
		if (errno)
			err(EXIT_SKIP, "cannot start %zu threads", parameters.threads);
	}
}

static void sample_ring(void)
{
	struct counts before = read_counts();
	struct timing warm_up = repeat(step_ring), timing = repeat(step_ring);

	expect_misses(&before, warm_up.operations + timing.operations);
	report("ns", timing.each_ns);
}

const struct workload release_workloads[] = {
	{ "cycle", buffers_register, sample_cycle },
	{ "cycle-computing", buffers_register, sample_cycle_computing },
	{ "cycle-hitting", buffers_register, sample_cycle_hitting },
	{ "span", set_up_span, sample_span },
	{ "dead", buffers_register, sample_dead },
	{ "evict", set_up_evict, sample_evict },
	{ "munmap", buffers_register, sample_munmap },
	{ "madvise", buffers_register, sample_madvise },
	{ "ring", set_up_ring, sample_ring },
	{ 0 },
};
