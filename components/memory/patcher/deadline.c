/*
 * Counts the time that this thread runs or waits for a disk, and not the time in which others have
 * its processor: the load on a machine must not decide a process's level. Under the loader's lock.
 */
#include "deadline.h"

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

/* The rest of 200 ms is for the step that overruns, and for objects too small to time. */
#define LIMIT_NS INT64_C(150000000)
#define MOST_BYTES_PER_NS 8
#define STEP ((size_t)256 << 10)
/* Nor must a cold page cache decide it for a small process, so these are read at any speed. */
#define PATIENT_WORK ((size_t)16 << 20)

struct sample {
	int64_t elapsed, running;
	long reads;
};

static int64_t spent;
static size_t total_work, untimed_work;
static struct sample last;
static bool is_timing;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0, 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void take_sample(void)
{
	struct rusage usage = { .ru_majflt = 0 };

	getrusage(RUSAGE_THREAD, &usage);

	const struct sample now = { read_clock(CLOCK_MONOTONIC),
				    read_clock(CLOCK_THREAD_CPUTIME_ID),
				    usage.ru_majflt + usage.ru_inblock };

	if (is_timing)
		spent += now.reads != last.reads && total_work > PATIENT_WORK
				 ? now.elapsed - last.elapsed
				 : now.running - last.running;
	last = now;
	is_timing = true;
	untimed_work = 0;
}

void omh_deadline_reset(void)
{
	spent = 0;
	total_work = 0;
}

bool omh_deadline_begin(size_t work)
{
	is_timing = false;
	untimed_work = 0;
	return work < STEP ||
	       (spent < LIMIT_NS && work / MOST_BYTES_PER_NS < (size_t)(LIMIT_NS - spent));
}

void omh_deadline_end(void)
{
	if (is_timing)
		take_sample();
}

bool omh_deadline_allows(size_t work)
{
	total_work += work;
	untimed_work += work;
	if (untimed_work >= STEP)
		take_sample();
	return !is_timing || spent < LIMIT_NS;
}
