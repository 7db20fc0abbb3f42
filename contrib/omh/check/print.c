/* Names come from the program, so all pass tool_print. */
#include "print.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contrib/omh/tool.h"

static long long rank_at(const json_t *ranks, size_t i)
{
	return json_integer_value(json_array_get(ranks, i));
}

/* As in " in ranks 0-3, 8". */
static void print_ranks(FILE *out, const json_t *ranks)
{
	const size_t count = json_array_size(ranks);

	for (size_t i = 0, last; i < count; i = last + 1) {
		for (last = i;
		     last + 1 < count && rank_at(ranks, last + 1) == rank_at(ranks, last) + 1;)
			last++;
		fprintf(out, "%s%lld",
			i	    ? ", "
			: count > 1 ? " in ranks "
				    : " in rank ",
			rank_at(ranks, i));
		if (last > i)
			fprintf(out, "-%lld", rank_at(ranks, last));
	}
}

static void print_step(FILE *out, const char *label, const json_t *step, const char *key)
{
	const json_t *stack = json_object_get(step, "stack"), *place;
	size_t i;

	fprintf(out, "  %-9s by ", label);
	tool_print(out, tool_text(step, key));
	json_array_foreach(stack, i, place)
	{
		fputs(i ? "\n            called from " : " in ", out);
		tool_print(out, tool_text(place, "text"));
	}
	fputs(json_array_size(stack) ? "\n" : ", whose place cannot be known\n", out);
}

static void print_finding(FILE *out, const json_t *finding)
{
	const double count = tool_number(finding, "count");

	fprintf(out, "omh check: %s: %s\n", tool_text(finding, "certainty"),
		tool_text(finding, "what"));
	fprintf(out, "  seen      %.0f time%s", count, count == 1 ? "" : "s");
	print_ranks(out, json_object_get(finding, "ranks"));
	if (json_is_true(json_object_get(finding, "spawned")))
		fputs(json_array_size(json_object_get(finding, "ranks"))
			      ? " and in a spawned process"
			      : " in a spawned process",
		      out);
	fprintf(out, ", first with %s at %s\n", tool_bytes(tool_number(finding, "bytes")).text,
		tool_text(finding, "address"));
	print_step(out, "used", json_object_get(finding, "use"), "call");
	print_step(out, "released", json_object_get(finding, "release"), "route");
	fprintf(out, "  remedy    %s\n\n", tool_text(finding, "remedy"));
}

static void print_list(FILE *out, const char *label, const json_t *list)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
	{
		fprintf(out, "  %-12s", i ? "" : label);
		tool_print(out, json_string_value(item));
		fputc('\n', out);
	}
}

static void print_ending(FILE *out, const json_t *summary)
{
	const json_t *checked = json_object_get(summary, "checked");
	const size_t count = json_array_size(json_object_get(summary, "findings"));
	const double buffers = tool_number(checked, "buffers");
	const bool is_clean = !strcmp(tool_text(summary, "verdict"), "clean");

	if (count)
		fprintf(out, "omh check: %zu finding%s", count, count == 1 ? "" : "s");
	else
		fputs(is_clean ? "omh check: no finding" : "omh check: NOT fully checked", out);
	print_ranks(out, json_object_get(checked, "ranks"));
	if (tool_number(checked, "job_ranks") > 0)
		fprintf(out, " of %.0f", tool_number(checked, "job_ranks"));
	fputs(" on ", out);
	tool_print(out, tool_text(summary, "host"));
	fprintf(out, " (%.0f MPI buffer%s, %.0f posted with verbs%s)\n", buffers,
		buffers == 1 ? "" : "s", tool_number(checked, "posts"),
		strcmp(tool_text(summary, "protection"), "none") ? ", protected by omh protect"
								 : "");
	if (is_clean && (double)json_array_size(json_object_get(checked, "ranks")) <
				tool_number(checked, "job_ranks"))
		fprintf(out,
			"  %-12sthat run under omh check speak only if they have something to report\n",
			"other ranks");
	if (tool_number(summary, "covered") > 0)
		fprintf(out,
			"  %-12s%.0f uses after a release that a stock MPI would have missed\n",
			"protected", tool_number(summary, "covered"));
	print_list(out, "incomplete", json_object_get(summary, "incomplete"));
	print_list(out, "not seen", json_object_get(summary, "unseen"));
}

void check_print(const json_t *summary)
{
	char *text = NULL;
	size_t length = 0, i;
	FILE *memory = open_memstream(&text, &length), *out = memory ? memory : stderr;
	const json_t *finding;

	json_array_foreach(json_object_get(summary, "findings"), i, finding)
		print_finding(out, finding);
	print_ending(out, summary);
	/* In one write, or the lines of ranks that end together are shuffled. */
	if (memory && !fclose(memory)) {
		const ssize_t written = write(STDERR_FILENO, text, length);

		fputs(text + (written > 0 ? written : 0), stderr);
	}
	free(text);
}
