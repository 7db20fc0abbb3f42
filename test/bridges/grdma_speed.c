/* Prints what grdma's calls cost, as "work|regions|nanoseconds", for grdma_speed.sh to compare. */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

#define MAX_REGIONS 1000
#define SAMPLE_NS 50e6

_Thread_local unsigned registrations;
static size_t page, regions;
static char *area;

struct worker {
	void (*work)(unsigned *seed);
	unsigned seed;
	double ns;
};

static char *buffer(size_t index)
{
	return area + 3 * index * page;
}

static void hit(unsigned *seed)
{
	runtime_put(0, runtime_get(0, buffer((size_t)rand_r(seed) % regions), page));
}

static void release(unsigned *seed)
{
	(void)seed;
	CHECK(madvise(buffer(MAX_REGIONS), page, MADV_DONTNEED) == 0);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *sample(void *arg)
{
	struct worker *worker = arg;
	unsigned seed = worker->seed;
	double start = now();
	long calls = 0;

	for (; now() < start + SAMPLE_NS; calls += 32)
		for (int i = 0; i < 32; i++)
			worker->work(&seed);
	worker->ns = (now() - start) / (double)calls;
	return NULL;
}

static void measure(const char *name, void (*work)(unsigned *), void (*beside)(unsigned *))
{
	struct worker first = { work, 1, 0 }, second = { beside, 2, 0 };
	pthread_t thread;

	CHECK(!beside || pthread_create(&thread, NULL, sample, &second) == 0);
	sample(&first);
	CHECK(!beside || pthread_join(thread, NULL) == 0);
	printf("%s|%zu|%.1f\n", name, regions, first.ns);
}

int main(void)
{
	page = (size_t)sysconf(_SC_PAGESIZE);
	area = mmap(NULL, 3 * (MAX_REGIONS + 1) * page, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(area != MAP_FAILED && runtime_open());
	for (regions = 10; regions <= MAX_REGIONS; regions *= 100) {
		for (size_t i = 0; i < regions; i++)
			runtime_put(0, runtime_get(0, buffer(i), page));
		measure("Hit", hit, NULL);
		measure("Hit, beside another thread's", hit, hit);
		measure("Hit, beside a thread that releases", hit, release);
		measure("Release of other memory", release, NULL);
		CHECK(registrations == regions);
	}
	runtime_close();
	return 0;
}
