#include "render.h"

#include <stdlib.h>
#include <string.h>

#include "contrib/omh/tool.h"

#define PAGE_MARK "/*REPORT*/"
#define REPEATS_SHOWN 5

extern const char page[];
__asm__(".pushsection .rodata\n"
	".globl page\n"
	"page: .incbin \"" PAGE_FILE "\"\n"
	".byte 0\n"
	".popsection");

static const char *string_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static struct words bytes_of(const json_t *object, const char *key)
{
	return tool_bytes(tool_number(object, key));
}

static struct words seconds_of(const json_t *object, const char *key)
{
	return tool_seconds(tool_number(object, key));
}

static void end_with_file(FILE *stream, const json_t *process)
{
	fputs("  ", stream);
	tool_print(stream, string_of(process, "file"));
	fputc('\n', stream);
}

static void print_sizes(FILE *stream, const json_t *job)
{
	const json_t *sizes = json_object_get(job, "sizes"), *size;
	double requests = tool_number(job, "requests");
	size_t i;

	fprintf(stream, "\n%10s %9s %12s\n", "Cache size", "Hit rate", "Registering");
	json_array_foreach(sizes, i, size)
	{
		if (i && tool_number(size, "hits") == 0 && i + 1 < json_array_size(sizes))
			continue;
		fprintf(stream, "%10s %9s %12s%s\n",
			i ? bytes_of(size, "cache_bytes").text : "none",
			tool_percent(tool_number(size, "hits"), requests).text,
			seconds_of(size, "registering_seconds").text,
			i && tool_number(size, "cache_bytes") == tool_number(job, "cache_bytes")
				? "  <- enough"
				: "");
	}
}

static void print_processes(FILE *stream, const json_t *processes)
{
	const json_t *p;
	size_t i;

	fprintf(stream, "\n%9s %9s %9s %9s %9s %9s %11s  %s\n", "Traced", "Events", "Requests",
		"Hit rate", "Saved", "Cache", "Peak pinned", "Trace");
	json_array_foreach(processes, i, p)
	{
		fprintf(stream, "%9s %9.0f %9.0f %9s %9s %9s %11s", seconds_of(p, "seconds").text,
			tool_number(p, "events"), tool_number(p, "requests"),
			tool_percent(tool_number(p, "hits"), tool_number(p, "requests")).text,
			seconds_of(p, "saved_seconds").text, bytes_of(p, "cache_bytes").text,
			bytes_of(p, "peak_bytes").text);
		end_with_file(stream, p);
	}
}

static void print_recorded(FILE *stream, const json_t *processes)
{
	const json_t *process;
	size_t i, printed = 0;

	json_array_foreach(processes, i, process)
	{
		const json_t *r = json_object_get(process, "recorded");

		if (json_is_null(r))
			continue;
		if (!printed++)
			fprintf(stream,
				"\nWhat the program's own caches did:\n%9s %9s %13s %9s %11s  %s\n",
				"Hits", "Misses", "Invalidations", "Evictions", "Peak pinned",
				"Trace");
		fprintf(stream, "%9.0f %9.0f %13.0f %9.0f %11s", tool_number(r, "hits"),
			tool_number(r, "misses"), tool_number(r, "invalidations"),
			tool_number(r, "evictions"), bytes_of(r, "peak_bytes").text);
		end_with_file(stream, process);
	}
}

static double worst_repeat(const json_t *process)
{
	return tool_number(json_array_get(json_object_get(process, "repeats"), 0), "registrations");
}

static void print_repeats(FILE *stream, const json_t *processes)
{
	const json_t *process, *worst = NULL, *r;
	size_t i;

	json_array_foreach(processes, i, process) if (worst_repeat(process) > worst_repeat(worst))
		worst = process;
	if (!worst)
		return;
	fputs("\nRegistered again most often, in ", stream);
	tool_print(stream, string_of(worst, "file"));
	fprintf(stream, ":\n%16s %9s %13s %13s %12s\n", "Buffer", "Size", "Registrations",
		"After release", "After growth");
	for (i = 0; i < REPEATS_SHOWN && (r = json_array_get(json_object_get(worst, "repeats"), i));
	     i++)
		fprintf(stream, "%16s %9s %13.0f %13.0f %12.0f\n", string_of(r, "address"),
			bytes_of(r, "bytes").text, tool_number(r, "registrations"),
			tool_number(r, "after_release"), tool_number(r, "after_growth"));
}

void render_text(FILE *stream, const json_t *report)
{
	const json_t *job = json_object_get(report, "job"),
		     *model = json_object_get(report, "model");
	const json_t *processes = json_object_get(report, "processes");

	fprintf(stream, "%s\n", string_of(report, "answer"));
	if (tool_number(job, "requests") > 0)
		print_sizes(stream, job);
	print_processes(stream, processes);
	print_recorded(stream, processes);
	print_repeats(stream, processes);
	fprintf(stream,
		"\nModel: a registration takes %g us + %g ns a byte; MPI copies buffers under %s.\n",
		tool_number(model, "base_us"), tool_number(model, "byte_ns"),
		bytes_of(model, "min_size").text);
}

/* In a script element only "<" can start markup, and JSON has it only inside strings. */
static int put_script_safe(const char *json, size_t length, void *stream)
{
	for (size_t i = 0; i < length; i++)
		if (json[i] == '<')
			fputs("\\u003c", stream);
		else
			fputc(json[i], stream);
	return 0;
}

void render_page(FILE *stream, const json_t *report)
{
	const char *mark = strstr(page, PAGE_MARK);

	fwrite(page, 1, (size_t)(mark - page), stream);
	json_dump_callback(report, put_script_safe, stream,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	fputs(mark + strlen(PAGE_MARK), stream);
}
