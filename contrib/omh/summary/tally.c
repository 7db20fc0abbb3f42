#include "tally.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/tool.h"

#define SUMMARY_VERSION 1
#define GROUPS_MAX 10000
#define EXAMPLES 5
#define SKIPPED_MAX 1000

struct example {
	uint64_t began;
	char job[96], user[40]; /* the job is empty if no scheduler named it */
};

/* The records of one program that have one thing in common: a cause, or a user. */
struct group {
	const char *program, *detail;
	uint64_t records, amount;
	struct example examples[EXAMPLES]; /* the latest first */
	size_t example_count;
};

enum {
	UNPROTECTED,
	UNFINISHED,
	REGISTERED_AGAIN,
	ADVICE,
	LISTS
};

static struct list {
	void *tree;
	struct group *groups[GROUPS_MAX + 1];
	size_t count;
} lists[LISTS];

static struct {
	uint64_t records, verdicts[VERDICTS], counts[RECORD_COUNTS];
	uint64_t first, last, peak_pinned_bytes, skipped;
	json_t *skipped_files;
} totals;

static uint64_t plus(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static int by_name(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	const int order = strcmp(a->program, b->program);

	return order ? order : strcmp(a->detail, b->detail);
}

static struct group *find_group(struct list *list, const char *program, const char *detail)
{
	struct group key = { .program = program, .detail = detail }, *group;
	struct group *const *found = tfind(&key, &list->tree, by_name);
	size_t size;
	char *texts;

	if (!found && list->count >= GROUPS_MAX) {
		key = (struct group){ .program = "(other programs)", .detail = "" };
		found = tfind(&key, &list->tree, by_name);
	}
	if (found)
		return *found;
	size = strlen(key.program) + 1;
	group = tool_allocate(1, sizeof(*group) + size + strlen(key.detail) + 1);
	texts = (char *)(group + 1);
	group->program = memcpy(texts, key.program, size);
	group->detail = memcpy(texts + size, key.detail, strlen(key.detail) + 1);
	if (!tsearch(group, &list->tree, by_name))
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
	return list->groups[list->count++] = group;
}

static int by_lateness(const void *left, const void *right)
{
	const struct example *a = left, *b = right;

	if (a->began != b->began)
		return a->began > b->began ? -1 : 1;
	return strcmp(a->job, b->job) ? strcmp(b->job, a->job) : strcmp(a->user, b->user);
}

/* The nodes of one job make one example. */
static void add_example(struct group *group, const struct example *example)
{
	struct example *place = group->examples, *const end = place + group->example_count;

	while (place < end &&
	       (strcmp(place->job, example->job) != 0 || strcmp(place->user, example->user) != 0))
		place++;
	if (place == end && group->example_count < EXAMPLES)
		group->example_count++;
	else if (by_lateness(example, place == end ? --place : place) > 0)
		return;
	*place = *example;
	qsort(group->examples, group->example_count, sizeof(*place), by_lateness);
}

static void add_to(size_t list, const struct record *record, const char *detail, uint64_t amount)
{
	struct example example = { .began = record->began };
	struct group *group;

	snprintf(example.job, sizeof(example.job), "%s%s%s", record->job, *record->step ? "." : "",
		 record->step);
	if (*record->user)
		snprintf(example.user, sizeof(example.user), "%s", record->user);
	else
		snprintf(example.user, sizeof(example.user), "uid %" PRIu64, record->uid);
	group = find_group(&lists[list], record->program, detail ? detail : example.user);
	group->records++;
	group->amount = (list == ADVICE ? larger : plus)(group->amount, amount);
	add_example(group, &example);
}

void tally_add(const struct record *record)
{
	if (!totals.records++ || record->began < totals.first)
		totals.first = record->began;
	totals.last = larger(totals.last, record->began);
	totals.peak_pinned_bytes = larger(totals.peak_pinned_bytes, record->peak_pinned_bytes);
	totals.verdicts[record->verdict]++;
	for (size_t i = 0; i < RECORD_COUNTS; i++)
		totals.counts[i] = plus(totals.counts[i], record->counts[i]);
	if (record->verdict == VERDICT_UNPROTECTED)
		add_to(UNPROTECTED, record, record->cause,
		       record->counts[RECORD_UNPROTECTED_RANKS]);
	if (record->verdict == VERDICT_UNFINISHED)
		add_to(UNFINISHED, record, record->cause, record->counts[RECORD_RANKS]);
	if (record->counts[RECORD_REGISTERED_AGAIN])
		add_to(REGISTERED_AGAIN, record, record->registered_again_cause,
		       record->counts[RECORD_REGISTERED_AGAIN]);
	if (record->would_gain)
		add_to(ADVICE, record, NULL, record->gain_percent);
}

void tally_skip(const char *path, const char *why)
{
	if (!totals.skipped_files)
		totals.skipped_files = json_array();
	if (totals.skipped++ < SKIPPED_MAX)
		json_array_append_new(
			totals.skipped_files,
			json_pack("{so so}", "file", tool_string(path), "why", tool_string(why)));
}

static int by_records(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	if (a->records != b->records)
		return a->records > b->records ? -1 : 1;
	return by_name(a, b);
}

/* Empties the list. detail and amount are what the document calls those of a group. */
static json_t *list_document(struct list *list, const char *detail, const char *amount)
{
	json_t *items = json_array();

	qsort(list->groups, list->count, sizeof(struct group *), by_records);
	for (size_t i = 0; i < list->count; i++) {
		const struct group *group = list->groups[i];
		json_t *jobs = json_array();

		for (const struct example *at = group->examples;
		     at < group->examples + group->example_count; at++)
			json_array_append_new(jobs,
					      json_pack("{so so}", "job", tool_string(at->job),
							"user", tool_string(at->user)));
		json_array_append_new(
			items, json_pack("{so so so so so}", "program", tool_string(group->program),
					 detail, tool_string(group->detail), "records",
					 tool_integer(group->records), amount,
					 tool_integer(group->amount), "latest", jobs));
	}
	tdestroy(list->tree, free);
	list->tree = NULL;
	list->count = 0;
	return items;
}

json_t *tally_document(void)
{
	json_t *verdicts = json_object(), *counts = json_object();
	const uint64_t protected = totals.verdicts[VERDICT_PROTECTED];
	const uint64_t at_risk = protected + totals.verdicts[VERDICT_UNPROTECTED];

	for (size_t i = 0; i < VERDICTS; i++)
		json_object_set_new(verdicts, verdict_names[i], tool_integer(totals.verdicts[i]));
	for (size_t i = 0; i < RECORD_COUNTS; i++)
		json_object_set_new(counts, record_count_names[i], tool_integer(totals.counts[i]));
	json_object_set_new(counts, "peak_pinned_bytes", tool_integer(totals.peak_pinned_bytes));
	return json_pack(
		"{si so so so so so so so so so so so so}", "version", SUMMARY_VERSION, "records",
		tool_integer(totals.records), "first", tool_integer(totals.first), "last",
		tool_integer(totals.last), "verdicts", verdicts, "protected_share",
		at_risk ? json_real((double)protected / (double)at_risk) : json_null(), "totals",
		counts, "unprotected", list_document(&lists[UNPROTECTED], "cause", "ranks"),
		"unfinished", list_document(&lists[UNFINISHED], "cause", "ranks"),
		"registered_again", list_document(&lists[REGISTERED_AGAIN], "cause", "times"),
		"advice", list_document(&lists[ADVICE], "user", "percent"), "skipped",
		tool_integer(totals.skipped), "skipped_files",
		totals.skipped_files ? totals.skipped_files : json_array());
}
