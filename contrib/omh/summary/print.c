#include "print.h"

#include <time.h>

#include "components/bridge/job/verdict.h"
#include "contrib/omh/tool.h"

#define GROUPS_SHOWN 20

static const char *plural(double count)
{
	return count > 0 && count < 2 ? "" : "s";
}

static struct words date(double seconds)
{
	const time_t time = (time_t)seconds;
	struct words words = { "" };
	struct tm parts;

	if (localtime_r(&time, &parts))
		strftime(words.text, sizeof(words.text), "%F", &parts);
	return words;
}

static void print_verdicts(const json_t *summary)
{
	static const char *const meanings[VERDICTS] = {
		[VERDICT_PROTECTED] = "protected",
		[VERDICT_UNCACHED] = "cannot be stale: no cache needed a guard",
		[VERDICT_IDLE] = "registered no memory",
		[VERDICT_UNPROTECTED] = "NOT protected",
		[VERDICT_UNFINISHED] = "unfinished: killed, or still running",
	};
	const json_t *verdicts = json_object_get(summary, "verdicts");
	const double records = tool_number(summary, "records");
	const double protected = tool_number(verdicts, verdict_names[VERDICT_PROTECTED]);
	const double at_risk =
		protected + tool_number(verdicts, verdict_names[VERDICT_UNPROTECTED]);

	printf("%.0f record%s, one for each node of each job step, from %s to %s\n\n", records,
	       plural(records), date(tool_number(summary, "first")).text,
	       date(tool_number(summary, "last")).text);
	for (size_t i = 0; i < VERDICTS; i++) {
		const double count = tool_number(verdicts, verdict_names[i]);

		printf("%9.0f %6s  %s\n", count, tool_percent(count, records).text, meanings[i]);
	}
	if (at_risk > 0)
		printf("\nOf the %.0f that needed protection, %s had it.\n", at_risk,
		       tool_percent(protected, at_risk).text);
}

static void print_totals(const json_t *totals)
{
	const double hits = tool_number(totals, "hits"), misses = tool_number(totals, "misses");
	const double prevented = tool_number(totals, "prevented");

	if (hits + misses > 0)
		printf("The caches hit in %s of %.0f look-ups, and pinned at most %s on one node.\n",
		       tool_percent(hits, hits + misses).text, hits + misses,
		       tool_bytes(tool_number(totals, "peak_pinned_bytes")).text);
	if (prevented > 0)
		printf("We prevented at least %.0f use%s of a stale registration.\n", prevented,
		       plural(prevented));
}

static void print_latest(const json_t *latest)
{
	const json_t *example;
	size_t i;

	json_array_foreach(latest, i, example)
	{
		fputs(i ? ", " : "    latest: ", stdout);
		if (*tool_text(example, "job")) {
			fputs("job ", stdout);
			tool_print(stdout, tool_text(example, "job"));
		} else {
			fputs("a job", stdout);
		}
		fputs(" of ", stdout);
		tool_print(stdout, tool_text(example, "user"));
	}
	putchar('\n');
}

static void print_group(const json_t *group, bool has_cause)
{
	const double records = tool_number(group, "records"), ranks = tool_number(group, "ranks");
	const double times = tool_number(group, "times");

	fputs("  ", stdout);
	tool_print(stdout, tool_text(group, "program"));
	printf(": %.0f record%s", records, plural(records));
	if (ranks > 0)
		printf(", %.0f rank%s", ranks, plural(ranks));
	if (times > 0)
		printf(", %.0f time%s", times, plural(times));
	if (json_object_get(group, "percent"))
		printf(", up to %.0f%% of the processor time", tool_number(group, "percent"));
	putchar('\n');
	if (has_cause && *tool_text(group, "cause")) {
		fputs("    ", stdout);
		tool_print(stdout, tool_text(group, "cause"));
		putchar('\n');
	}
	print_latest(json_object_get(group, "latest"));
}

static void print_list(const json_t *list, const char *heading, bool has_cause)
{
	const size_t count = json_array_size(list);

	if (count)
		printf("\n%s\n", heading);
	for (size_t i = 0; i < count && i < GROUPS_SHOWN; i++)
		print_group(json_array_get(list, i), has_cause);
	if (count > GROUPS_SHOWN)
		printf("  and %zu more, which --json lists\n", count - GROUPS_SHOWN);
}

void summary_print(const json_t *summary)
{
	const double skipped = tool_number(summary, "skipped");

	if (tool_number(summary, "records") > 0)
		print_verdicts(summary);
	else if (skipped > 0)
		puts("No file could be read as a record.");
	else
		puts("There are no records here. Jobs write them to the folder that OMH_RECORD names.");
	print_totals(json_object_get(summary, "totals"));
	print_list(json_object_get(summary, "unprotected"),
		   "NOT protected, by program and cause:", true);
	print_list(json_object_get(summary, "unfinished"), "Unfinished, by program:", false);
	print_list(json_object_get(summary, "registered_again"),
		   "Memory was registered again, because we could not prove it fresh:", true);
	print_list(json_object_get(summary, "advice"),
		   "These would gain from omh protect --keep-memory:", false);
	if (skipped > 0)
		printf("\nSkipped: %.0f file%s, named on standard error.\n", skipped,
		       plural(skipped));
}
