/* What a cache that knew the future would register. It needs libc alone. */
#ifndef BENCH_OPTIMUM_H
#define BENCH_OPTIMUM_H

#include <stdbool.h>
#include <stddef.h>

/* A use or a release of whole pages. */
struct step {
	size_t start, end;
	bool is_release;
};

struct cost {
	size_t registrations, bytes;
};

/* Belady's rule, within this many bytes. Where all uses have one size and never overlap in part,
 * nothing does better. Otherwise the true optimum is NP-hard, and this is the cheapest of several
 * schedules that really keep the limit: a bound on it from above. */
struct cost optimum(const struct step *steps, size_t count, size_t max_bytes);

#endif
