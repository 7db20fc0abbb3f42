/*
 * hit_speed FEW [releases]: prints what a cache's calls cost with that many regions and with 1,000,
 * as "work|regions|nanoseconds".
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#define MAX_REGIONS 1000
#define SAMPLE_NS 20e6
#define BATCH 1024
#define MAX_BATCHES 4096

static size_t page, regions;
static char *area;
static atomic_bool measured;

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
	/* rand_r and a division would cost a good part of a hit. */
	*seed = *seed * 1664525 + 1013904223;
	runtime_put(0, runtime_get(0, buffer((uint64_t)*seed * regions >> 32), page));
}

static void release(unsigned *seed)
{
	(void)seed;
	CHECK(madvise(buffer(MAX_REGIONS), page, MADV_DONTNEED) == 0);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The median batch, which leaves out those that began with caches cold from another process. */
static void sample(struct worker *worker)
{
	static double times[MAX_BATCHES];
	const double start = thread_time();
	unsigned seed = worker->seed;
	size_t batches = 0;

	for (double then = start, now; then < start + SAMPLE_NS && batches < MAX_BATCHES;
	     then = now) {
		for (int i = 0; i < BATCH; i++)
			worker->work(&seed);
		now = thread_time();
		times[batches++] = now - then;
	}
	qsort(times, batches, sizeof(*times), compare);
	worker->ns = times[batches / 2] / BATCH;
}

static void *keep_working(void *arg)
{
	const struct worker *worker = arg;
	unsigned seed = worker->seed;

	while (!atomic_load_explicit(&measured, memory_order_relaxed))
		worker->work(&seed);
	return NULL;
}

static void measure(const char *name, void (*work)(unsigned *), void (*beside)(unsigned *))
{
	struct worker first = { work, 1, 0 }, second = { beside, 2, 0 };
	pthread_t thread;

	measured = false;
	CHECK(!beside || pthread_create(&thread, NULL, keep_working, &second) == 0);
	sample(&first);
	measured = true;
	CHECK(!beside || pthread_join(thread, NULL) == 0);
	printf("%s|%zu|%.1f\n", name, regions, first.ns);
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	page = (size_t)sysconf(_SC_PAGESIZE);
	area = mmap(NULL, 3 * (MAX_REGIONS + 1) * page, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(area != MAP_FAILED && runtime_open());
	for (regions = strtoul(argv[1], NULL, 10);; regions = MAX_REGIONS) {
		for (size_t i = 0; i < regions; i++)
			runtime_put(0, runtime_get(0, buffer(i), page));
		measure("Hit", hit, NULL);
		measure("Hit, beside another thread's", hit, hit);
		if (argc > 2) {
			measure("Hit, beside a thread that releases", hit, release);
			measure("Release of other memory", release, NULL);
		}
		CHECK(registrations <= regions);
		if (regions == MAX_REGIONS)
			break;
	}
	runtime_close();
	return 0;
}
