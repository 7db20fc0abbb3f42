/* Clocks, cores and counts. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "workload.h"

enum {
	SLICE_NS = 250 * 1000
};

size_t allocated_bytes;

static struct {
	_Alignas(128) pthread_t thread;
	void (*step)(void);
	atomic_bool running;
} helper;

uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void spin(uint64_t nanoseconds)
{
	for (uint64_t end = now() + nanoseconds; now() < end;)
		;
}

void report(const char *name, double value)
{
	printf("%s=%.17g\t", name, value);
}

/* What the process alone holds: the code of shared libraries counts only where it is patched. */
double anonymous_bytes(void)
{
	static const char path[] = "/proc/self/smaps_rollup", field[] = "Anonymous:";
	FILE *file = fopen(path, "r");
	char line[256];

	if (!file)
		err(EXIT_SKIP, "%s", path);
	while (fgets(line, sizeof(line), file))
		if (strncmp(line, field, strlen(field)) == 0) {
			fclose(file);
			return 1024 * strtod(line + strlen(field), NULL);
		}
	errx(EXIT_FAILURE, "%s has no %s line", path, field);
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double percentile(double *values, size_t count, double fraction)
{
	qsort(values, count, sizeof(*values), compare);
	return values[(size_t)((double)count * fraction)];
}

char *map(size_t length)
{
	char *buffer = mmap(NULL, length, MAP_RIGHTS, MAP_FLAGS, -1, 0);

	if (buffer == MAP_FAILED)
		err(EXIT_SKIP, "cannot map %zu bytes", length);
	return buffer;
}

char *map_aligned(size_t length)
{
	size_t alignment = (size_t)1 << 30;
	char *area = map(length + alignment);

	return area + (-(uintptr_t)area & (alignment - 1));
}

/* Resident from the start, so that it is not taken for a cache's memory or timed as a fault. */
void *allocate(size_t count, size_t size)
{
	size_t bytes = (count * size + page_size - 1) / page_size * page_size;

	allocated_bytes += bytes;
	return memset(map(bytes), 0, bytes);
}

void pin(size_t core)
{
	static cpu_set_t allowed;
	cpu_set_t one;
	size_t cpu = 0;

	if (!CPU_COUNT(&allowed) && sched_getaffinity(0, sizeof(allowed), &allowed))
		err(EXIT_FAILURE, "sched_getaffinity");
	if (core >= (size_t)CPU_COUNT(&allowed))
		errx(EXIT_SKIP, "this needs a second core");
	while (!CPU_ISSET(cpu, &allowed) || core-- > 0)
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(EXIT_FAILURE, "sched_setaffinity");
}

static void *helper_main(void *unused)
{
	pin(1);
	helper.running = true;
	while (atomic_load_explicit(&helper.running, memory_order_relaxed))
		helper.step();
	return unused;
}

void helper_start(void (*step)(void))
{
	helper.step = step;
	errno = pthread_create(&helper.thread, NULL, helper_main, NULL);
	if (errno)
		err(EXIT_FAILURE, "pthread_create");
	while (!helper.running)
		sched_yield();
}

void helper_stop(void)
{
	helper.running = false;
	pthread_join(helper.thread, NULL);
}

bool was_preempted(void)
{
	static long seen;
	long before = seen;
	struct rusage usage;

	if (getrusage(RUSAGE_THREAD, &usage))
		err(EXIT_FAILURE, "getrusage");
	seen = usage.ru_nivcsw;
	return seen != before;
}

struct timing repeat(size_t (*step)(void))
{
	uint64_t end = now() + parameters.microseconds * 1000, start, stop;
	uint64_t elapsed[2] = { 0 }; /* by whether the slice was preempted */
	size_t operations[2] = { 0 };

	was_preempted();
	do {
		size_t count = 0;

		start = now();
		do {
			count += step();
			stop = now();
		} while (stop - start < SLICE_NS && stop < end);

		bool preempted = was_preempted();

		elapsed[preempted] += stop - start;
		operations[preempted] += count;
	} while (stop < end);

	bool kept = !operations[false];

	return (struct timing){
		.each_ns = (double)elapsed[kept] / (double)operations[kept],
		.operations = operations[false] + operations[true],
		.preempted = (double)elapsed[true] / (double)(elapsed[false] + elapsed[true]),
	};
}

void report_timing(struct timing timing)
{
	report("ns", timing.each_ns);
	report("preempted", timing.preempted);
}

struct counts read_counts(void)
{
	struct counts counts = { .registrations = tally.registrations };

	if (subject->read_counts)
		subject->read_counts(&counts.gets, &counts.barriers);
	return counts;
}

void expect(const struct counts *before, size_t gets, size_t least, size_t most)
{
	struct counts after = read_counts();
	size_t misses = after.registrations - before->registrations;

	if (!subject->keeps_nothing && (misses < least || misses > most))
		errx(EXIT_FAILURE, "%zu of %zu gets registered, where %zu to %zu should", misses,
		     gets, least, most);
	if (subject->read_counts && after.gets - before->gets != gets)
		errx(EXIT_FAILURE, "the cache counted %zu hits and misses in %zu gets",
		     (size_t)(after.gets - before->gets), gets);
	report("gets", (double)gets);
	report("misses", (double)misses);
}

void expect_regions(size_t most)
{
	if (tally.regions > most)
		errx(EXIT_FAILURE, "%zu regions are registered, where at most %zu should be",
		     tally.regions, most);
}

void report_barriers(const struct counts *before, size_t operations)
{
	if (subject->read_counts)
		report("barriers", 1000 * (double)(read_counts().barriers - before->barriers) /
					   (double)operations);
}
