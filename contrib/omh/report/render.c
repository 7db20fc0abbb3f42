/* The report as text. Each table has a limit, so any number of ranks fits one screen. */
#include "render.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "answer.h"
#include "contrib/omh/tool.h"

#define PLACES_SHOWN 3
#define SIZES_SHOWN 4
#define BANDS_SHOWN 8
#define REPEATS_SHOWN 3

/* One line, in which names from traces stay printable. */
__attribute__((format(printf, 2, 3))) static void line(FILE *stream, const char *format, ...)
{
	char text[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	tool_print(stream, text);
	fputc('\n', stream);
}

static struct words bytes_of(const json_t *object, const char *key)
{
	return tool_bytes(tool_number(object, key));
}

static struct words seconds_of(const json_t *object, const char *key)
{
	return tool_seconds(tool_number(object, key));
}

static const char *text_of(const json_t *place, const char *key)
{
	return tool_text(json_object_get(place, key), "text");
}

/* Whether the traces name any line. */
static bool print_places(FILE *stream, const json_t *places)
{
	const json_t *p, *worst = json_array_get(places, 0);

	if (!*text_of(worst, "sent"))
		return false;
	fprintf(stream, "\n%9s %13s %9s  %s\n", "Lost", "Registrations", "Largest", "Buffers");
	for (size_t i = 0; i < PLACES_SHOWN && (p = json_array_get(places, i)); i++) {
		const char *sent_from = text_of(p, "sent_from"), *freed = text_of(p, "freed");
		const char *freed_from = text_of(p, "freed_from");

		line(stream, "%9s %13.0f %9s  of %s%s%s", seconds_of(p, "seconds").text,
		     tool_number(p, "registrations"), bytes_of(p, "largest_bytes").text,
		     *text_of(p, "sent") ? text_of(p, "sent") : "an unknown line",
		     *sent_from ? ", from " : "", sent_from);
		line(stream, "%35s%s%s%s%s%s", "", tool_text(p, "cause"), *freed ? " in " : "",
		     freed, *freed_from ? ", from " : "", freed_from);
	}
	if (*tool_text(worst, "cure"))
		fprintf(stream, "The cure in the code: %s\n", tool_text(worst, "cure"));
	return true;
}

static void print_remedies(FILE *stream, const json_t *remedies)
{
	const json_t *r;
	size_t i;

	json_array_foreach(remedies, i, r) fprintf(stream, "\n%s\n  mpirun ... %s PROGRAM\n",
						   tool_text(r, "summary"), tool_text(r, "line"));
}

/* No cache, and the sizes up to the one that is enough. */
static void print_sizes(FILE *stream, const json_t *job)
{
	const double enough = tool_number(job, "cache_bytes");
	const json_t *size;
	size_t i;

	fprintf(stream, "%10s %9s %12s\n", "Cache size", "Hit rate", "Registering");
	json_array_foreach(json_object_get(job, "sizes"), i, size)
	{
		const double bytes = tool_number(size, "cache_bytes"),
			     hits = tool_number(size, "hits");

		if (i && (hits == 0 || bytes > enough || ldexp(bytes, SIZES_SHOWN) <= enough))
			continue;
		fprintf(stream, "%10s %9s %12s%s\n", i ? tool_bytes(bytes).text : "none",
			tool_percent(hits, tool_number(job, "requests")).text,
			seconds_of(size, "registering_seconds").text,
			bytes == enough ? "  <- enough" : "");
	}
}

static struct words rank_of(const json_t *process)
{
	struct words words = { "-" };

	if (json_is_integer(json_object_get(process, "rank")))
		snprintf(words.text, sizeof(words.text), "%.0f", tool_number(process, "rank"));
	return words;
}

/* Neighbouring ranks share a row, which shows the one that loses most. */
static void print_band(FILE *stream, const json_t *processes, size_t first, size_t end)
{
	const json_t *p = json_array_get(processes, first);
	char ranks[2 * sizeof(struct words)];

	snprintf(ranks, sizeof(ranks), end - first > 1 ? "%s-%s" : "%s", rank_of(p).text,
		 rank_of(json_array_get(processes, end - 1)).text);
	for (size_t i = first; i < end; i++)
		if (tool_number(json_array_get(processes, i), "lost_seconds") >
		    tool_number(p, "lost_seconds"))
			p = json_array_get(processes, i);
	line(stream, "%11s %9s %9.0f %9s %9s %9s %11s  %s", ranks, seconds_of(p, "seconds").text,
	     tool_number(p, "requests"),
	     tool_percent(tool_number(p, "hits"), tool_number(p, "requests")).text,
	     seconds_of(p, "lost_seconds").text, bytes_of(p, "cache_bytes").text,
	     bytes_of(p, "peak_bytes").text, tool_text(p, "file"));
}

static void print_processes(FILE *stream, const json_t *processes)
{
	const size_t count = json_array_size(processes);
	const size_t width = (count + BANDS_SHOWN - 1) / BANDS_SHOWN;

	fprintf(stream, "\n%11s %9s %9s %9s %9s %9s %11s  %s\n", width > 1 ? "Worst of" : "Rank",
		"Traced", "Requests", "Hit rate", "Lost", "Cache", "Peak pinned", "Trace");
	for (size_t first = 0; first < count; first += width)
		print_band(stream, processes, first, first + width < count ? first + width : count);
}

static double recorded_sum(const json_t *processes, const char *key)
{
	const json_t *process;
	double sum = 0;
	size_t i;

	json_array_foreach(processes, i, process) sum +=
		tool_number(json_object_get(process, "recorded"), key);
	return sum;
}

static void print_recorded(FILE *stream, const json_t *processes)
{
	if (recorded_sum(processes, "hits") + recorded_sum(processes, "misses") > 0)
		fprintf(stream,
			"The program's own caches, in all: hits %.0f, misses %.0f, invalidations %.0f, evictions %.0f.\n",
			recorded_sum(processes, "hits"), recorded_sum(processes, "misses"),
			recorded_sum(processes, "invalidations"),
			recorded_sum(processes, "evictions"));
}

static double worst_repeat(const json_t *process)
{
	return tool_number(json_array_get(json_object_get(process, "repeats"), 0), "registrations");
}

/* For traces that name no lines, addresses are the next best thing. */
static void print_repeats(FILE *stream, const json_t *processes)
{
	const json_t *process, *worst = NULL, *r;
	size_t i;

	json_array_foreach(processes, i, process)
	{
		if (worst_repeat(process) > worst_repeat(worst))
			worst = process;
	}
	if (!worst)
		return;
	fputc('\n', stream);
	line(stream, "Registered again most often, in %s:", tool_text(worst, "file"));
	fprintf(stream, "%16s %9s %13s %13s %12s\n", "Buffer", "Size", "Registrations",
		"After release", "After growth");
	for (i = 0; i < REPEATS_SHOWN && (r = json_array_get(json_object_get(worst, "repeats"), i));
	     i++)
		fprintf(stream, "%16s %9s %13.0f %13.0f %12.0f\n", tool_text(r, "address"),
			bytes_of(r, "bytes").text, tool_number(r, "registrations"),
			tool_number(r, "after_release"), tool_number(r, "after_growth"));
}

void render_text(FILE *stream, const json_t *report)
{
	const json_t *job = json_object_get(report, "job"),
		     *model = json_object_get(report, "model");
	const json_t *processes = json_object_get(report, "processes");

	line(stream, "%s", tool_text(report, "answer"));
	if (!strcmp(tool_text(report, "verdict"), "lost")) {
		if (!print_places(stream, json_object_get(report, "places")))
			print_repeats(stream, processes);
		print_remedies(stream, json_object_get(report, "remedies"));
	}
	if (tool_number(job, "cache_bytes") > 0 &&
	    tool_number(job, "saved_seconds") >= ANSWER_NEGLIGIBLE * tool_number(job, "seconds")) {
		fprintf(stream, "\n%s\n", tool_text(report, "sizing"));
		print_sizes(stream, job);
	}
	print_processes(stream, processes);
	print_recorded(stream, processes);
	fprintf(stream,
		"\nModel: a registration takes %g us + %g ns a byte; MPI copies buffers under %s.\n",
		tool_number(model, "base_us"), tool_number(model, "byte_ns"),
		bytes_of(model, "min_size").text);
}
