#include "advice.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "components/bridge/keep/keep.h"

#define WORTH_PERCENT 3
/* A shorter job has nothing to gain that its user would notice. */
#define WORTH_US 50000
#define CHURN_MIN_BYTES ((uint64_t)16 << 20)
#define PROBE_PAGES 256
#define PROBES 3

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t microseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

static uint64_t thread_ns(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* To touch a new page and give it back. Virtual machines and bare metal differ severalfold. */
static uint64_t page_cost_ns(size_t page)
{
	const size_t length = PROBE_PAGES * page;
	uint64_t best = UINT64_MAX;

	for (int i = 0; i < PROBES; i++) {
		const uint64_t start = thread_ns();
		char *const pages = mmap(NULL, length, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (pages == MAP_FAILED)
			return 0;
		for (size_t offset = 0; offset < length; offset += page)
			((volatile char *)pages)[offset] = 1;
		munmap(pages, length);
		best = least(best, thread_ns() - start);
	}
	return best / PROBE_PAGES;
}

/* A new glibc's strtoull has a name that the preload would not find in an old one. */
static uint64_t number_at(const char *text)
{
	return (uint64_t)strtod(text, NULL);
}

/* Empty if it cannot be read. */
static char *read_text(const char *path, char *text, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[length > 0 ? length : 0] = '\0';
	return text;
}

/* The lowest limit of our control group and its ancestors, which is how Slurm limits a job. */
static uint64_t group_limit(const char *marker, const char *mount, const char *file)
{
	char groups[2048] = "\n", path[1024], text[32];
	char *group =
		strstr(read_text("/proc/self/cgroup", groups + 1, sizeof(groups) - 1) - 1, marker);
	uint64_t limit = UINT64_MAX;

	if (!group)
		return limit;
	group += strlen(marker);
	for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
		uint64_t bytes;

		*end = '\0';
		snprintf(path, sizeof(path), "%s%s/%s", mount, group, file);
		bytes = number_at(read_text(path, text, sizeof(text)));
		if (bytes)
			limit = least(limit, bytes);
	}
	return limit;
}

static uint64_t room_bytes(void)
{
	static const char key[] = "MemAvailable:";
	char text[512];
	const char *const line = strstr(read_text("/proc/meminfo", text, sizeof(text)), key);

	if (!line)
		return 0;
	return least(
		number_at(line + strlen(key)) << 10,
		least(group_limit("\n0::", "/sys/fs/cgroup", "memory.max"),
		      group_limit(":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")));
}

void advice_measure(struct advice_usage *usage, uint64_t returned_bytes)
{
	const size_t page = (size_t)getpagesize();
	struct rusage used = { 0 };
	uint64_t touched, cheapest, cost;

	getrusage(RUSAGE_SELF, &used);
	*usage = (struct advice_usage){
		.cpu_us = microseconds(used.ru_utime) + microseconds(used.ru_stime),
		.peak_bytes = (uint64_t)used.ru_maxrss << 10,
	};
	/* What was never touched cost nothing, and the peak has to be touched once in any case. */
	touched = (uint64_t)used.ru_minflt * page;
	usage->churn_bytes = least(returned_bytes, touched - least(touched, usage->peak_bytes));
	if (usage->churn_bytes < CHURN_MIN_BYTES)
		return;
	/* The probe has warm caches, and the job's system time has other work in it, so the truth
	 * lies between them. */
	cheapest = page_cost_ns(page);
	cost = least(1000 * microseconds(used.ru_stime) / (uint64_t)used.ru_minflt, 2 * cheapest);
	cost = cost > cheapest ? (cost + cheapest) / 2 : cheapest;
	usage->churn_us = least(usage->churn_bytes / page * cost / 1000, usage->cpu_us);
	usage->room_bytes = room_bytes();
}

void advice_add(struct advice_usage *sum, const struct advice_usage *more)
{
	sum->cpu_us += more->cpu_us;
	sum->churn_us += more->churn_us;
	sum->churn_bytes += more->churn_bytes;
	sum->peak_bytes += more->peak_bytes;
	/* The last to end sees the memory of the others as available again. */
	if (more->room_bytes > sum->room_bytes)
		sum->room_bytes = more->room_bytes;
}

void advice_reach(struct advice *advice, const struct advice_usage *usage)
{
	const double share = usage->churn_us < usage->cpu_us
				     ? 100 * (double)usage->churn_us / (double)usage->cpu_us
				     : 100 * (usage->cpu_us > 0);

	*advice = (struct advice){
		.keep_memory = share > WORTH_PERCENT && usage->churn_us >= WORTH_US &&
			       usage->peak_bytes / 100 <= usage->room_bytes / KEEP_PEAK_PERCENT,
		.percent = (unsigned)(share + 0.5),
	};
	if (advice->keep_memory)
		snprintf(advice->text, sizeof(advice->text),
			 "malloc gave back %" PRIu64
			 " MiB and took it again, which cost about %u%% "
			 "of the processor time: try omh protect --keep-memory",
			 usage->churn_bytes >> 20, advice->percent);
}
