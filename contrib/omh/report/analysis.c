/* From each process's replays to its figures, and from their sums to the report's answer. */
#include "analysis.h"

#include <sys/param.h>

#include "contrib/omh/tool.h"
#include "notices.h"
#include "places.h"

#define CHARTED 16 /* the busiest processes, so that the page stays small */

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
	analysis->sight.has_small |= recording->small > 0;
	analysis->sight.has_packed |= tool_number(process, "packed_buffers") > 0;
	analysis->sight.has_unseen |= json_object_size(recording->unseen) > 0;
	analysis->sight.has_cut |= !recording->reader.complete;
	analysis->has_rank |= recording->reader.process.rank >= 0;
	analysis->saw_mpi |= recording->saw_mpi || recording_communicates(recording);
	if (curve.requests) {
		if (analysis->options.with_charts)
			chart(analysis, process, story);
		analysis->sight.is_blind |= recording->blind;
		curve_add(&analysis->curve, &curve);
		cuts_add(&analysis->cuts, recording, story, analysis->options.prices);
	}
	remedies_add(&analysis->remedies, recording, story);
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
	json_t *places = places_json(analysis->places, active,
				     ANSWER_NEGLIGIBLE * tool_number(job, "seconds"));
	json_t *report;

	tool_sort(analysis->processes, by_rank);
	notices_list(analysis->notices, notices);
	if (analysis->has_rank && !analysis->saw_mpi && !analysis->sight.has_unseen) {
		analysis->sight.has_unseen = true;
		json_array_append_new(
			notices,
			json_string(
				"no rank was seen to call MPI. If the program does, its MPI is linked statically, or release 0.1 made the traces and missed the calls of MPI 4."));
	}
	json_decref(analysis->notices);
	json_decref(analysis->places);
	json_decref(analysis->charted);
	report = json_pack("{si sn so so so s{so sf sf} so so so}", "format", 1, "answer", "places",
			   places, "remedies", remedies_finish(&analysis->remedies), "cut",
			   cuts_json(&analysis->cuts, active), "model", "min_size",
			   tool_integer(options->min_size), "base_us", options->prices.base_us,
			   "byte_ns", options->prices.byte_ns, "job", job, "processes",
			   analysis->processes, "notices", notices);
	json_object_set_new(
		report, "churn",
		json_real(analysis->remedies.churn_us / MAX(analysis->remedies.cpu_us, 1)));
	answer_add(report, &analysis->sight, active);
	return report;
}
