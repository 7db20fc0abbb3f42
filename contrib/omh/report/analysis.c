#include "analysis.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "contrib/omh/tool.h"

#define ENOUGH 0.99 /* of the most that any size saves */
#define CHARTED 16  /* the busiest processes, so that the page stays small */

/* ---- Hit rate and time against size ---- */

static struct curve price(const struct analysis *analysis, const struct replay *replay)
{
	struct curve curve = { .requests = replay->sized[0].tally.registrations,
			       .peak_bytes = replay->peak_bytes };

	for (int i = 0; i < SIZES; i++) {
		const struct tally *tally = &replay->sized[i].tally;

		curve.hits[i] = tally->hits;
		curve.seconds[i] =
			(double)tally->registrations * analysis->base_us * 1e-6 +
			tally->pages * (double)replay->page_size * analysis->byte_ns * 1e-9;
	}
	return curve;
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

/* What a job and a process have in common. Times are the mean over count processes. */
static json_t *curve_json(const struct curve *curve, double seconds, unsigned count)
{
	json_t *sizes = json_array();
	int index = needed(curve);
	double share = 1.0 / MAX(count, 1);

	for (int i = 0; i < SIZES && (i <= index || size_at(i - 1) < curve->peak_bytes); i++)
		json_array_append_new(
			sizes, json_pack("{so so sf}", "cache_bytes", tool_integer(size_at(i)),
					 "hits", tool_integer(curve->hits[i]),
					 "registering_seconds", curve->seconds[i] * share));
	return json_pack("{sf so so so sf sf so so}", "seconds", seconds * share, "requests",
			 tool_integer(curve->requests), "cache_bytes", tool_integer(size_at(index)),
			 "hits", tool_integer(curve->hits[index]), "uncached_seconds",
			 curve->seconds[0] * share, "saved_seconds",
			 (curve->seconds[0] - curve->seconds[index]) * share, "peak_bytes",
			 tool_integer(curve->peak_bytes), "sizes", sizes);
}

/* ---- One process ---- */

__attribute__((format(printf, 3, 4))) static void
notice(struct analysis *analysis, const struct reader *reader, const char *format, ...)
{
	char text[sizeof(reader->error)];
	int length = snprintf(text, sizeof(text), "%.4096s ", reader->name);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, sizeof(text) - (size_t)length, format, arguments);
	va_end(arguments);
	json_array_append_new(analysis->notices, tool_string(text));
}

static void add_notices(struct analysis *analysis, const struct reader *reader,
			const struct replay *replay)
{
	if (!reader->complete)
		notice(analysis, reader,
		       "is cut short (was the program killed?), and was read up to the cut at %s.",
		       tool_seconds((double)reader->ns / 1e9).text);
	if (reader->dropped)
		notice(analysis, reader, "lacks records that the tracer dropped: %" PRIu64 ".",
		       reader->dropped);
	if (reader->unknown)
		notice(analysis, reader,
		       "has records of kinds unknown to this omh, which were skipped: %" PRIu64 ".",
		       reader->unknown);
	if (replay->blind)
		notice(analysis, reader,
		       "does not show every release, so no caching is modelled from that point (omh info says why).");
}

static json_t *known(int64_t value)
{
	return value < 0 ? json_null() : json_integer(value);
}

static json_t *process_json(const struct reader *reader, struct replay *replay)
{
	const uint64_t *kinds = replay->kinds, *endings = replay->endings;
	json_t *recorded = json_null();

	if (kinds[OMH_TRACE_HIT] || kinds[OMH_TRACE_MISS])
		recorded = json_pack("{so so so so so}", "hits", tool_integer(kinds[OMH_TRACE_HIT]),
				     "misses", tool_integer(kinds[OMH_TRACE_MISS]), "invalidations",
				     tool_integer(kinds[OMH_TRACE_INVALIDATE]), "evictions",
				     tool_integer(kinds[OMH_TRACE_EVICT]), "peak_bytes",
				     tool_integer(replay->recorded_peak));
	return json_pack(
		"{so so so so so sb so so so so so so s{so so so so so} so sb so}", "file",
		tool_string(reader->name), "program", tool_string(reader->program), "host",
		tool_string(reader->host), "rank", known(reader->rank), "pid", known(reader->pid),
		"complete", reader->complete, "page_bytes", tool_integer(reader->page_size),
		"events", tool_integer(replay->events), "dropped", tool_integer(reader->dropped),
		"releases", tool_integer(kinds[OMH_TRACE_RELEASE]), "small_buffers",
		tool_integer(replay->small), "peak_regions", tool_integer(replay->peak_regions),
		"regions", "released", tool_integer(endings[ENDING_RELEASED]), "precaution",
		tool_integer(endings[ENDING_PRECAUTION]), "merged",
		tool_integer(endings[ENDING_MERGED]), "evicted",
		tool_integer(endings[ENDING_EVICTED]), "kept", tool_integer(endings[ENDING_KEPT]),
		"repeats", repeats_json(&replay->repeats), "repeats_exact", !replay->repeats.forgot,
		"recorded", recorded);
}

static void chart(struct analysis *analysis, json_t *process, struct replay *replay)
{
	json_t *idlest = process;

	json_object_set_new(process, "charts",
			    json_pack("{so so}", "timeline", timeline_json(&replay->timeline),
				      "shapes", picture_json(&replay->picture)));
	if (json_array_size(analysis->charted) >= CHARTED) {
		size_t index = 0;

		for (size_t i = 0; i < CHARTED; i++)
			if (tool_number(json_array_get(analysis->charted, i), "uncached_seconds") <
			    tool_number(idlest, "uncached_seconds"))
				idlest = json_array_get(analysis->charted, index = i);
		json_object_del(idlest, "charts");
		if (idlest != process)
			json_array_set(analysis->charted, index, process);
	} else {
		json_array_append(analysis->charted, process);
	}
}

static void add_process(struct analysis *analysis, const struct reader *reader,
			struct replay *replay)
{
	struct curve curve = price(analysis, replay), *job = &analysis->curve;
	json_t *process = process_json(reader, replay);
	double seconds = (double)reader->ns / 1e9;

	json_object_update_new(process, curve_json(&curve, seconds, 1));
	json_array_append_new(analysis->processes, process);
	add_notices(analysis, reader, replay);
	analysis->small += replay->small;
	if (!curve.requests)
		return;
	if (analysis->with_charts)
		chart(analysis, process, replay);
	analysis->active++;
	analysis->seconds += seconds;
	analysis->blind |= replay->blind;
	job->requests += curve.requests;
	job->peak_bytes = MAX(job->peak_bytes, curve.peak_bytes);
	for (int i = 0; i < SIZES; i++) {
		job->hits[i] += curve.hits[i];
		job->seconds[i] += curve.seconds[i];
	}
}

int analysis_add(struct analysis *analysis, struct reader *reader)
{
	struct reader_event event;
	int result = reader_next(reader, &event); /* which reads the page size */
	struct replay *replay = replay_begin(analysis->min_size, reader->page_size);

	for (; result > 0; result = reader_next(reader, &event)) {
		replay_event(replay, &event);
		if (analysis->progress && replay->events % 16384 == 0)
			analysis->progress(reader);
	}
	replay_end(replay, reader->ns);
	if (!result)
		add_process(analysis, reader, replay);
	free(replay);
	return result;
}

/* ---- The job ---- */

void analysis_begin(struct analysis *analysis)
{
	analysis->processes = json_array();
	analysis->notices = json_array();
	analysis->charted = json_array();
}

static json_t *answer(const struct analysis *analysis)
{
	const struct curve *curve = &analysis->curve;
	int index = needed(curve);
	double saved = curve->seconds[0] - curve->seconds[index];

	if (index) {
		/* The traced run need not have registered anything, so the saving can exceed it. */
		bool is_part = saved <= analysis->seconds;

		return json_sprintf(
			"A cache of %s would save %s in %s, %s %s%s.",
			tool_bytes((double)size_at(index)).text,
			tool_seconds(saved / analysis->active).text,
			analysis->active > 1 ? "each process" : "this process",
			is_part ? "which is" : "more than the traced time of",
			is_part ? tool_percent(saved, analysis->seconds).text
				: tool_seconds(analysis->seconds / analysis->active).text,
			is_part ? " of the traced time" : "");
	}
	if (analysis->blind)
		return json_string(
			"These traces cannot tell what a cache would save: releases were not seen.");
	if (curve->requests)
		return json_string(
			"A cache would save nothing: buffers are seldom used twice before their pages are released.");
	if (analysis->small)
		return json_sprintf(
			"A cache would save nothing: every buffer is under %s, and MPI copies those.",
			tool_bytes((double)analysis->min_size).text);
	return json_string("There is nothing to cache: these traces show no communication.");
}

json_t *analysis_finish(struct analysis *analysis)
{
	json_t *job = curve_json(&analysis->curve, analysis->seconds, analysis->active);

	json_decref(analysis->charted);
	return json_pack("{si so s{so sf sf} so so so}", "format", 1, "answer", answer(analysis),
			 "model", "min_size", tool_integer(analysis->min_size), "base_us",
			 analysis->base_us, "byte_ns", analysis->byte_ns, "job", job, "processes",
			 analysis->processes, "notices", analysis->notices);
}
