/*
 * Tells apart the runs whose traces share a folder.
 *
 * No launcher but PMIx and PALS names its launches, so a run is mostly known by exclusion: its
 * traces agree on the job and its size, no rank is there twice, and they all lived at one time.
 */
#include "runs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "contrib/omh/tool.h"

#define SKEW_MS 2000	     /* between the clocks of two ranks */
#define CUT_MS 60000	     /* how long a process may have outlived a trace that is cut short */
#define OTHER_PROGRAM_MS 1e9 /* possible in one run, but the last resort */
#define RUNS_NAMED 4

struct member {
	struct reader_process process;
	double ended_ms;
	bool communicates;
};

struct run {
	struct member model; /* the first that communicates, or else the first */
	json_t *ranks;	     /* in decimal; true for one that communicates */
	struct analysis analysis;
	struct run *next;
};

static bool differ(const char *a, const char *b)
{
	return *a && *b && strcmp(a, b) != 0;
}

static json_t *rank_in(const struct run *run, int64_t rank)
{
	char key[24];

	snprintf(key, sizeof(key), "%" PRId64, rank);
	return json_object_get(run->ranks, key);
}

/* How badly the member fits the run: infinitely, if it cannot belong to it. */
static double distance(const struct run *run, const struct member *member)
{
	const struct reader_process *a = &run->model.process, *b = &member->process;
	const bool other_program = differ(a->program, b->program);
	const double skew = a->rank < 0 && b->rank < 0 ? 0 : SKEW_MS;

	if ((member->communicates && json_is_true(rank_in(run, b->rank))) ||
	    differ(a->job, b->job) || differ(a->launch, b->launch) ||
	    (a->ranks > 0 && b->ranks > 0 && a->ranks != b->ranks) ||
	    (a->began_ms < 0) != (b->began_ms < 0))
		return INFINITY;
	if (a->began_ms < 0) /* release 0.1 wrote no time */
		return other_program && member->communicates && run->model.communicates ? INFINITY
											: 0;
	if (*a->launch && *b->launch)
		return 0;
	if ((double)a->began_ms > member->ended_ms + skew ||
	    (double)b->began_ms > run->model.ended_ms + skew)
		return INFINITY;
	return fabs((double)(a->began_ms - b->began_ms)) + other_program * OTHER_PROGRAM_MS;
}

static struct run *new_run(struct runs *runs, const struct member *member)
{
	struct run *run = tool_allocate(1, sizeof(*run)), **link = &runs->list;

	run->model = *member;
	run->ranks = json_object();
	analysis_begin(&run->analysis, runs->options);
	while (*link && (*link)->model.process.began_ms <= member->process.began_ms)
		link = &(*link)->next;
	run->next = *link;
	return *link = run;
}

void runs_add(struct runs *runs, const struct recording *recording)
{
	const struct reader *reader = &recording->reader;
	const struct member member = { reader->process,
				       (double)reader->process.began_ms + (double)reader->ns / 1e6 +
					       (reader->complete ? 0 : CUT_MS),
				       recording_communicates(recording) };
	struct run *best = runs->wanted == RUN_ALL ? runs->list : NULL;
	double least = INFINITY;
	char rank[24];

	for (struct run *run = runs->list; run; run = run->next) {
		if (distance(run, &member) < least) {
			least = distance(run, &member);
			best = run;
		}
	}
	best = best ? best : new_run(runs, &member);
	if (member.communicates && !best->model.communicates)
		best->model = member;
	snprintf(rank, sizeof(rank), "%" PRId64, member.process.rank);
	if (member.process.rank >= 0 && !json_is_true(rank_in(best, member.process.rank)))
		json_object_set_new(best->ranks, rank, json_boolean(member.communicates));
	analysis_add(&best->analysis, recording);
}

static json_t *run_json(const struct run *run, long number, bool is_shown)
{
	const struct reader_process *process = &run->model.process;
	const time_t began = process->began_ms / 1000;
	char text[64] = "";
	struct tm parts;

	if (process->began_ms >= 0 && gmtime_r(&began, &parts))
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return json_pack("{sI sb so so ss? sI}", "number", (json_int_t)number, "shown", is_shown,
			 "program", tool_string(process->program), "job", tool_string(process->job),
			 "began", *text ? text : NULL, "processes",
			 (json_int_t)json_array_size(run->analysis.processes));
}

static json_t *runs_notice(const json_t *list, long shown)
{
	const size_t count = json_array_size(list),
		     first = count > RUNS_NAMED ? count - RUNS_NAMED : 0;
	char text[8192];
	int length = snprintf(
		text, sizeof(text),
		"these traces are of %zu runs, and this is run %ld. Choose with --run NUMBER, or merge them with --run all.%s",
		count, shown, first ? " The last few:" : "");

	for (size_t i = first; i < count; i++) {
		const json_t *run = json_array_get(list, i);
		const char *job = tool_text(run, "job"), *began = tool_text(run, "began");

		length += snprintf(text + length, sizeof(text) - (size_t)length,
				   " Run %zu: %.0f of %s%s%s%s%s.", i + 1,
				   tool_number(run, "processes"),
				   *tool_text(run, "program") ? tool_text(run, "program") : "?",
				   *job ? ", job " : "", job, *began ? ", " : "", began);
	}
	return json_string(text);
}

/* NULL if every rank has a trace. */
static json_t *missing_notice(const struct run *run)
{
	const int64_t ranks = run->model.process.ranks;
	const int64_t missing = ranks - (int64_t)json_object_size(run->ranks);
	int64_t first = 0;

	if (missing <= 0)
		return NULL;
	while (rank_in(run, first))
		first++;
	return json_sprintf("there is no trace of rank %" PRId64 ", so the figures cover %" PRId64
			    " of the %" PRId64 " ranks.",
			    first, ranks - missing, ranks);
}

/* The latest that communicates, so that a launcher's trace does not hide the job's. */
static long latest(const struct runs *runs)
{
	long number = 0, found = 0;

	for (const struct run *run = runs->list; run; run = run->next) {
		number++;
		found = run->model.communicates ? number : found;
	}
	return found ? found : number;
}

json_t *runs_finish(struct runs *runs)
{
	const long wanted = runs->wanted > 0 ? runs->wanted : latest(runs);
	json_t *list = json_array(), *report = NULL;
	long number = 0;

	for (struct run *run; (run = runs->list); free(run)) {
		json_t *document;

		number++;
		json_array_append_new(list, run_json(run, number, number == wanted));
		document = analysis_finish(&run->analysis);
		if (number == wanted) {
			report = json_incref(document);
			json_array_append_new(json_object_get(report, "notices"),
					      missing_notice(run));
		}
		json_decref(document);
		json_decref(run->ranks);
		runs->list = run->next;
	}
	if (report && number > 1)
		json_array_insert_new(json_object_get(report, "notices"), 0,
				      runs_notice(list, wanted));
	json_object_set_new(report, "runs", list);
	return report;
}
