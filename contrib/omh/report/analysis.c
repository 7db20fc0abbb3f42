/* From each process's replays to its figures, and from their sums to the report's answer. */
#include "analysis.h"

#include "contrib/omh/tool.h"
#include "notices.h"
#include "places.h"

#define CHARTED 16	/* the busiest processes, so that the page stays small */
#define NEGLIGIBLE 0.01 /* of the traced time */

/* ---- One process ---- */

static json_t *known(int64_t value)
{
	return value < 0 ? json_null() : json_integer(value);
}

static json_t *recorded_json(const struct recording *recording, const struct story *story)
{
	const uint64_t *kinds = recording->kinds;

	if (!kinds[OMH_TRACE_HIT] && !kinds[OMH_TRACE_MISS])
		return json_null();
	return json_pack("{so so so so so}", "hits", tool_integer(kinds[OMH_TRACE_HIT]), "misses",
			 tool_integer(kinds[OMH_TRACE_MISS]), "invalidations",
			 tool_integer(kinds[OMH_TRACE_INVALIDATE]), "evictions",
			 tool_integer(kinds[OMH_TRACE_EVICT]), "peak_bytes",
			 tool_integer(story->recorded_peak));
}

static json_t *regions_json(const uint64_t endings[ENDINGS])
{
	return json_pack("{so so so so so}", "released", tool_integer(endings[ENDING_RELEASED]),
			 "precaution", tool_integer(endings[ENDING_PRECAUTION]), "merged",
			 tool_integer(endings[ENDING_MERGED]), "evicted",
			 tool_integer(endings[ENDING_EVICTED]), "kept",
			 tool_integer(endings[ENDING_KEPT]));
}

static json_t *process_json(const struct recording *recording, struct story *story)
{
	const struct reader *reader = &recording->reader;
	const struct reader_process *process = &reader->process;

	return json_pack(
		"{so so so so so sb so so so so so so so so so sb so}", "file",
		tool_string(reader->name), "program", tool_string(process->program), "host",
		tool_string(process->host), "rank", known(process->rank), "pid",
		known(process->pid), "complete", reader->complete, "page_bytes",
		tool_integer(process->page_size), "events", tool_integer(recording->events),
		"dropped", tool_integer(reader->counts[READER_DROPPED]), "releases",
		tool_integer(recording->kinds[OMH_TRACE_RELEASE]), "small_buffers",
		tool_integer(recording->small), "packed_buffers",
		tool_integer(reader->counts[READER_PACKED] + recording->sparse), "peak_regions",
		tool_integer(story->peak_regions), "regions", regions_json(story->endings),
		"repeats", repeats_json(&story->repeats), "repeats_exact", !story->repeats.forgot,
		"recorded", recorded_json(recording, story));
}

static double busiest_first(const json_t *process)
{
	return -tool_number(process, "uncached_seconds");
}

static void chart(struct analysis *analysis, json_t *process, struct story *story)
{
	json_object_set_new(process, "charts",
			    json_pack("{so so}", "timeline", timeline_json(&story->timeline),
				      "shapes", picture_json(&story->picture)));
	json_array_append(analysis->charted, process);
	tool_sort(analysis->charted, busiest_first);
	json_object_del(json_array_get(analysis->charted, CHARTED), "charts");
	json_array_remove(analysis->charted, CHARTED);
}

void analysis_add(struct analysis *analysis, const struct recording *recording)
{
	struct story *story = story_replay(recording);
	const struct curve curve = curve_replay(recording, story, analysis->options.prices);
	const char *changed =
		places_add(analysis->places, recording, story, analysis->options.prices);
	json_t *process = process_json(recording, story);

	json_object_update_new(process, curve_json(&curve));
	json_array_append_new(analysis->processes, process);
	notices_add_recording(analysis->notices, recording, analysis->options.min_size);
	if (changed)
		notices_add(
			analysis->notices, recording->reader.name,
			"names %s, which is missing here or has changed since, so its lines are given as offsets.",
			changed);
	analysis->has_small |= recording->small > 0;
	analysis->has_packed |= tool_number(process, "packed_buffers") > 0;
	analysis->has_unseen |= recording->unseen != NULL;
	analysis->has_cut |= !recording->reader.complete;
	analysis->has_rank |= recording->reader.process.rank >= 0;
	analysis->saw_mpi |= recording->saw_mpi || recording_communicates(recording);
	if (curve.requests) {
		if (analysis->options.with_charts)
			chart(analysis, process, story);
		analysis->blind |= recording->blind;
		curve_add(&analysis->curve, &curve);
		remedies_add(&analysis->remedies, recording, story);
	}
	story_free(story);
}

/* ---- The job ---- */

void analysis_begin(struct analysis *analysis, struct analysis_options options)
{
	analysis->options = options;
	analysis->processes = json_array();
	analysis->notices = json_object();
	analysis->places = json_object();
	analysis->charted = json_array();
}

/* The traced run need not have registered anything, so a modelled time can exceed it. */
static json_t *time_and_share(const struct analysis *analysis, const json_t *job, double seconds)
{
	const double traced = tool_number(job, "seconds");
	const char *where = analysis->curve.processes > 1 ? "each process" : "this process";

	if (seconds > traced)
		return json_sprintf("%s in %s, more than the traced time of %s",
				    tool_seconds(seconds).text, where, tool_seconds(traced).text);
	return json_sprintf("%s in %s, which is %s of the traced time", tool_seconds(seconds).text,
			    where, tool_percent(seconds, traced).text);
}

/* What a cache saves over having none. */
static json_t *sizing(const struct analysis *analysis, const json_t *job)
{
	const struct words min_size = tool_bytes((double)analysis->options.min_size);

	if (tool_number(job, "cache_bytes") > 0) {
		json_t *saved = time_and_share(analysis, job, tool_number(job, "saved_seconds"));
		json_t *text = json_sprintf("A cache of %s would save %s.",
					    tool_bytes(tool_number(job, "cache_bytes")).text,
					    json_string_value(saved));

		json_decref(saved);
		return text;
	}
	if (analysis->blind)
		return json_string(
			"These traces cannot tell what a cache would save: releases were not seen.");
	if (analysis->curve.requests)
		return json_string(
			"A cache would save nothing: buffers are seldom used twice before their pages are released.");
	if (analysis->has_unseen)
		return json_string(
			"These traces cannot tell what a cache would save: MPI calls went unseen.");
	if (analysis->has_small || analysis->has_packed)
		return json_sprintf(
			"A cache would save nothing: every buffer is under %s%s, and MPI copies those.",
			min_size.text, analysis->has_packed ? " or has gaps" : "");
	if (analysis->has_cut)
		return json_string(
			"These traces cannot tell what a cache would save: they show no communication before the cut.");
	return json_string("There is nothing to cache: these traces show no communication.");
}

/* What is lost even with a cache. The dearest line leads, unless it is a small part of nothing. */
static json_t *answer(const struct analysis *analysis, const json_t *job, const json_t *worst)
{
	const char *sent = tool_text(json_object_get(worst, "sent"), "text");
	const char *freed = tool_text(json_object_get(worst, "freed"), "text");
	const double lost = tool_number(job, "lost_seconds"), part = tool_number(worst, "seconds");
	const bool is_negligible = lost < NEGLIGIBLE * tool_number(job, "seconds");
	const bool is_led = *sent && *tool_text(worst, "cure") &&
			    (!is_negligible || 2 * part >= lost) &&
			    tool_number(worst, "registrations") > tool_number(worst, "processes");
	json_t *lead =
		is_led ? json_sprintf(
				 "%s has its buffers registered again and again: they %s%s%s. ",
				 sent, tool_text(worst, "cause"), *freed ? " in " : "", freed)
		       : json_string("");
	json_t *cost = time_and_share(analysis, job, is_led ? part : lost);
	json_t *text = json_sprintf("%sDespite a cache, %s takes %s.%s", json_string_value(lead),
				    is_led ? "that" : "registering", json_string_value(cost),
				    is_negligible && !analysis->has_unseen
					    ? " Registering is not what makes this run slow."
					    : "");

	json_decref(lead);
	json_decref(cost);
	return text;
}

/* Those that have no rank, such as a launcher, come last. */
static double by_rank(const json_t *process)
{
	return json_is_null(json_object_get(process, "rank")) ? 1e18 : tool_number(process, "rank");
}

json_t *analysis_finish(struct analysis *analysis)
{
	const struct analysis_options *options = &analysis->options;
	const unsigned active = analysis->curve.processes;
	json_t *job = curve_json(&analysis->curve), *notices = json_array();
	json_t *places = places_json(analysis->places, active), *size = sizing(analysis, job);
	json_t *lead = active && !analysis->blind ? answer(analysis, job, json_array_get(places, 0))
						  : json_incref(size);

	tool_sort(analysis->processes, by_rank);
	notices_list(analysis->notices, notices);
	if (analysis->has_rank && !analysis->saw_mpi && !analysis->has_unseen)
		json_array_append_new(
			notices,
			json_string(
				"no rank was seen to call MPI. If the program does, its MPI is linked statically, or release 0.1 made the traces and missed the calls of MPI 4."));
	json_decref(analysis->notices);
	json_decref(analysis->places);
	json_decref(analysis->charted);
	return json_pack("{si so so so so s{so sf sf} so so so}", "format", 1, "answer", lead,
			 "places", places, "remedies",
			 remedies_json(&analysis->remedies, options->prices, active), "sizing",
			 size, "model", "min_size", tool_integer(options->min_size), "base_us",
			 options->prices.base_us, "byte_ns", options->prices.byte_ns, "job", job,
			 "processes", analysis->processes, "notices", notices);
}
