/*
 * Counts the time that this thread runs or waits for a disk, and not the time in which others have
 * its processor: the load on a machine must not decide a process's level. Under the loader's lock.
 */
#include "deadline.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "private.h"

/* The rest of 200 ms is for the step that overruns, and for objects too small to time. */
#define LIMIT_NS INT64_C(160000000)
#define MOST_BYTES_PER_NS 8
#define STEP ((size_t)256 << 10)
/* This much is read however slow the disk, and that much searched however slow the processor. A
 * real one takes 30 ms, but an emulated one should reach the same level. */
#define WORK_ON_ANY_DISK ((size_t)16 << 20)
#define WORK_ON_ANY_PROCESSOR ((size_t)128 << 20)

struct times {
	int64_t running, waiting;
};

static struct times spent, last;
static size_t total_work, untimed_work;
static long last_reads;
static bool is_timing, has_read_disk, counts_waits;

static int64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0, 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* How long this thread has waited for a processor, or 0 if the kernel does not say. */
static int64_t read_time_queued(void)
{
	const long fd = omh_syscall(SYS_openat, 0, (uintptr_t) "/proc/thread-self/schedstat",
				    O_RDONLY | O_CLOEXEC, 0, 0, 0);
	char text[64] = "";

	if (fd < 0)
		return 0;
	omh_syscall(SYS_read, (uintptr_t)fd, (uintptr_t)text, sizeof(text) - 1, 0, 0, 0);
	omh_syscall(SYS_close, (uintptr_t)fd, 0, 0, 0, 0, 0);
	return strtoll(text + strcspn(text, " "), NULL, 10);
}

static long count_reads(void)
{
	struct rusage usage = { .ru_majflt = 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_majflt + usage.ru_inblock;
}

static void take_sample(void)
{
	const long reads = count_reads();
	const bool counted_waits = counts_waits;
	struct times now = { read_clock(CLOCK_THREAD_CPUTIME_ID), 0 };

	has_read_disk |= is_timing && reads != last_reads;
	counts_waits = has_read_disk && total_work > WORK_ON_ANY_DISK;
	if (counts_waits)
		now.waiting = read_clock(CLOCK_MONOTONIC) - now.running - read_time_queued();
	if (is_timing)
		spent.running += now.running - last.running;
	if (is_timing && counted_waits)
		spent.waiting += now.waiting - last.waiting;
	last = now;
	last_reads = reads;
	is_timing = true;
	untimed_work = 0;
}

static int64_t time_left(void)
{
	return LIMIT_NS - spent.waiting - (total_work > WORK_ON_ANY_PROCESSOR ? spent.running : 0);
}

bool omh_deadline_has_read_disk(void)
{
	return has_read_disk;
}

void omh_deadline_reset(void)
{
	spent = (struct times){ 0, 0 };
	total_work = 0;
	has_read_disk = counts_waits = false;
}

bool omh_deadline_begin(size_t work)
{
	is_timing = false;
	untimed_work = 0;
	return work < STEP || (time_left() > 0 && work / MOST_BYTES_PER_NS < (size_t)time_left());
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
	return !is_timing || time_left() > 0;
}
