/* What ptmalloc adds to a small malloc and free with no subscriber: ours against libc's own. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "opal_memhooks.h"

#define ROUNDS 2001
#define PAIRS 16384 /* short enough that most rounds escape the scheduler */

struct allocator {
	void *(*allocate)(size_t);
	void (*release)(void *);
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Nanoseconds a pair. A copy for each side keeps its calls as predictable as a program's. */
__attribute__((always_inline)) static inline double time_pairs(struct allocator side, size_t live)
{
	static void *blocks[PAIRS];
	const double start = now();

	if (live == 1)
		for (size_t i = 0; i < PAIRS; i++)
			side.release(side.allocate(64));
	for (size_t done = 0; live > 1 && done < PAIRS; done += live) {
		for (size_t i = 0; i < live; i++)
			blocks[i] = side.allocate(16 + i * 37 % 241);
		for (size_t i = 0; i < live; i++)
			side.release(blocks[i]);
	}
	return (now() - start) / PAIRS;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void measure(const char *work, struct allocator glibc, struct allocator ours, size_t live)
{
	static double plain[ROUNDS], hooked[ROUNDS], added[ROUNDS];

	for (size_t i = 0; i < ROUNDS; i++) {
		plain[i] = time_pairs(glibc, live);
		hooked[i] = time_pairs(ours, live);
		added[i] = 100 * (hooked[i] / plain[i] - 1);
	}
	qsort(plain, ROUNDS, sizeof(double), compare);
	qsort(hooked, ROUNDS, sizeof(double), compare);
	qsort(added, ROUNDS, sizeof(double), compare);
	printf("%-26s %8.2f %8.2f %+7.1f%%  %+.1f%% to %+.1f%%  %s\n", work, plain[ROUNDS / 2],
	       hooked[ROUNDS / 2], added[ROUNDS / 2], added[ROUNDS / 4], added[ROUNDS * 3 / 4],
	       added[ROUNDS / 2] <= 10 ? "met" : "MISSED");
}

static bool ptmalloc_is_active(void)
{
	struct omh_component_info info = { .size = sizeof(info) };

	for (size_t i = 0; !omh_component_read(i, &info); i++)
		if (info.active && !strcmp(info.name, "ptmalloc"))
			return true;
	return false;
}

int main(void)
{
	const struct allocator ours = { dlsym(RTLD_DEFAULT, "malloc"),
					dlsym(RTLD_DEFAULT, "free") };
	const struct allocator glibc = { dlsym(RTLD_DEFAULT, "__libc_malloc"),
					 dlsym(RTLD_DEFAULT, "__libc_free") };

	if (omh_init() || !ptmalloc_is_active() || ours.allocate == glibc.allocate) {
		fputs("bench-malloc: ptmalloc is not active, so there is nothing to measure\n",
		      stderr);
		return 1;
	}
	printf("Nanoseconds a malloc and free, medians of %d interleaved rounds. Target: +10%%.\n",
	       ROUNDS);
	printf("%-26s %8s %8s %8s  %s\n", "work", "glibc", "ptmalloc", "added", "quartiles");
	measure("64 bytes, freed at once", glibc, ours, 1);
	measure("16 to 256 bytes, 64 live", glibc, ours, 64);
	measure("16 to 256 bytes, 1024 live", glibc, ours, 1024);
	return omh_finalize() != 0;
}
