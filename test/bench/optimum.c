/* Offline eviction, for the replay's last column and for the tests of the policy. */
#include "optimum.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>

/* A registration's fixed cost, as bytes: 16 microseconds at 0.06 ns each. */
#define FIXED_BYTES 266667.0
#define NEVER SIZE_MAX

struct region {
	size_t start, end, next_use;
};

struct schedule {
	const struct step *steps;
	size_t count, max_bytes;
	size_t reach;  /* a miss also takes in later uses that overlap it, up to this length */
	bool weighted; /* the next use is weighed by size over cost */
	struct region *regions;
	size_t region_count, bytes;
};

static bool meets(const struct region *region, const struct step *step)
{
	return step->start < region->end && region->start < step->end;
}

static bool covers(const struct region *region, const struct step *step)
{
	return region->start <= step->start && step->end <= region->end;
}

static size_t next_use(const struct schedule *schedule, const struct region *region, size_t now)
{
	for (size_t i = now + 1; i < schedule->count; i++) {
		const struct step *step = &schedule->steps[i];

		if (step->is_release ? meets(region, step) : covers(region, step))
			return step->is_release ? NEVER : i;
	}
	return NEVER;
}

static struct region foresee(const struct schedule *schedule, size_t now)
{
	struct region region = { schedule->steps[now].start, schedule->steps[now].end, 0 };

	for (size_t i = now + 1; schedule->reach && i < schedule->count; i++) {
		const struct step *step = &schedule->steps[i];
		const size_t start = step->start < region.start ? step->start : region.start;
		const size_t end = step->end > region.end ? step->end : region.end;

		if (meets(&region, step) && step->is_release)
			break;
		if (meets(&region, step) && end - start <= schedule->reach)
			region = (struct region){ start, end, 0 };
	}
	region.next_use = next_use(schedule, &region, now);
	return region;
}

static void drop(struct schedule *schedule, size_t i)
{
	schedule->bytes -= schedule->regions[i].end - schedule->regions[i].start;
	schedule->regions[i] = schedule->regions[--schedule->region_count];
}

static size_t victim(const struct schedule *schedule, size_t now)
{
	size_t choice = 0;
	double worst = 0;

	for (size_t i = 0; i < schedule->region_count; i++) {
		const struct region *region = &schedule->regions[i];
		const double length = (double)(region->end - region->start);
		const double burden = (double)(region->next_use - now) *
				      (schedule->weighted ? length / (FIXED_BYTES + length) : 1);

		if (burden > worst) {
			worst = burden;
			choice = i;
		}
	}
	return choice;
}

/* Gives the bytes that the step registers. */
static size_t take_step(struct schedule *schedule, size_t now)
{
	const struct step *step = &schedule->steps[now];
	struct region region;
	bool hit = false;

	for (size_t i = schedule->region_count; i--;)
		if (schedule->regions[i].next_use == now) {
			hit = true;
			schedule->regions[i].next_use =
				next_use(schedule, &schedule->regions[i], now);
		}
	if (hit || step->is_release)
		return 0;
	if (step->end - step->start > schedule->max_bytes)
		return step->end - step->start;
	region = foresee(schedule, now);
	for (size_t i = schedule->region_count; i--;)
		if (schedule->regions[i].next_use == NEVER ||
		    (region.start <= schedule->regions[i].start &&
		     schedule->regions[i].end <= region.end))
			drop(schedule, i);
	schedule->bytes += region.end - region.start;
	while (schedule->bytes > schedule->max_bytes)
		drop(schedule, victim(schedule, now));
	schedule->regions[schedule->region_count++] = region;
	return region.end - region.start;
}

static double price(struct cost cost)
{
	return (double)cost.registrations * FIXED_BYTES + (double)cost.bytes;
}

struct cost optimum(const struct step *steps, size_t count, size_t max_bytes)
{
	const size_t reaches[] = { 0, max_bytes / 4, max_bytes / 2, max_bytes };
	struct region *const regions = calloc(count + 1, sizeof(*regions));
	struct cost best = { SIZE_MAX, 0 };

	if (!regions)
		err(EXIT_FAILURE, "calloc");
	for (size_t i = 0; i < 2 * sizeof(reaches) / sizeof(reaches[0]); i++) {
		struct schedule schedule = { steps, count,   max_bytes, reaches[i / 2],
					     i % 2, regions, 0,		0 };
		struct cost cost = { 0, 0 };

		for (size_t now = 0; now < count; now++) {
			const size_t bytes = take_step(&schedule, now);

			cost.registrations += bytes != 0;
			cost.bytes += bytes;
		}
		if (price(cost) < price(best))
			best = cost;
	}
	free(regions);
	return best;
}
