/* Replays a process at each size of cache that makes a difference to it. */
#include "curve.h"

#include <sys/param.h>

#include "contrib/omh/tool.h"

#define ENOUGH 0.99 /* of the most that any size saves */

static uint64_t size_at(int index)
{
	return index > 0 ? UINT64_C(2048) << index : 0;
}

struct curve curve_replay(const struct recording *recording, const struct story *story,
			  struct prices prices)
{
	struct tally tally = replay(recording, (struct scenario){ .has_no_cache = true }, NULL);
	struct curve curve = { .requests = recording->requests,
			       .peak_bytes = story->peak_bytes,
			       .registrations = story->tally.registrations,
			       .lost_seconds = replay_seconds(story->tally, prices),
			       .traced_seconds = (double)recording->reader.ns / 1e9,
			       .processes = 1 };

	for (int i = 0; i < SIZES; i++) {
		if (i && size_at(i) >= story->peak_bytes)
			tally = story->tally;
		else if (size_at(i) >= recording->smallest)
			tally = replay(recording, (struct scenario){ .max_bytes = size_at(i) },
				       NULL);
		curve.hits[i] = tally.hits;
		curve.seconds[i] = replay_seconds(tally, prices);
	}
	return curve;
}

void curve_add(struct curve *sum, const struct curve *curve)
{
	sum->requests += curve->requests;
	sum->peak_bytes = MAX(sum->peak_bytes, curve->peak_bytes);
	for (int i = 0; i < SIZES; i++) {
		sum->hits[i] += curve->hits[i];
		sum->seconds[i] += curve->seconds[i];
	}
	sum->registrations += curve->registrations;
	sum->lost_seconds += curve->lost_seconds;
	sum->traced_seconds += curve->traced_seconds;
	sum->processes += curve->processes;
}

/* The index of the smallest size that saves enough: 0 if no cache saves anything. */
static int needed(const struct curve *curve)
{
	double best = 0;
	int index = 0;

	for (int i = 0; i < SIZES; i++)
		best = MAX(best, curve->seconds[0] - curve->seconds[i]);
	while (curve->seconds[0] - curve->seconds[index] < ENOUGH * best)
		index++;
	return index;
}

json_t *curve_json(const struct curve *curve)
{
	json_t *sizes = json_array();
	const int index = needed(curve);
	const double share = 1.0 / MAX(curve->processes, 1);

	for (int i = 0; i < SIZES && (i <= index || size_at(i - 1) < curve->peak_bytes); i++)
		json_array_append_new(
			sizes, json_pack("{so so sf}", "cache_bytes", tool_integer(size_at(i)),
					 "hits", tool_integer(curve->hits[i]),
					 "registering_seconds", curve->seconds[i] * share));
	return json_pack("{sf so so sf so so sf sf so so}", "seconds",
			 curve->traced_seconds * share, "requests", tool_integer(curve->requests),
			 "registrations", tool_integer(curve->registrations), "lost_seconds",
			 curve->lost_seconds * share, "cache_bytes", tool_integer(size_at(index)),
			 "hits", tool_integer(curve->hits[index]), "uncached_seconds",
			 curve->seconds[0] * share, "saved_seconds",
			 (curve->seconds[0] - curve->seconds[index]) * share, "peak_bytes",
			 tool_integer(curve->peak_bytes), "sizes", sizes);
}
