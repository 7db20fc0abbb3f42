/* omh report: its options, its files and its progress. */
#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis.h"
#include "base/text.h"
#include "contrib/omh/tool.h"
#include "render.h"

#define DEFAULT_TRACES "omh-*.trace"
#define DEFAULT_PAGE "omh-report.html"

static const char usage[] =
	"Usage: omh report [OPTION...] [TRACE...]\n\n"
	"Tells how much a registration cache would save, and how large it must be.\n"
	"TRACE is " DEFAULT_TRACES " by default, and - is standard input.\n\n"
	"  --html[=FILE]    also write a page of charts (default: " DEFAULT_PAGE "; - for stdout)\n"
	"  --json           print JSON in place of the summary\n"
	"  --min-size SIZE  MPI copies smaller buffers, and does not register them (default: 8K)\n"
	"  --base-us US     microseconds that each registration takes (default: 16)\n"
	"  --byte-ns NS     and nanoseconds for each byte (default: 0.06)\n";

static void show_progress(const struct reader *reader)
{
	struct stat status;

	fprintf(stderr, "\r\033[Komh: read %s", tool_bytes((double)reader->bytes).text);
	if (!fstat(fileno(reader->stream), &status) && S_ISREG(status.st_mode))
		fprintf(stderr, " (%s)",
			tool_percent((double)reader->bytes, (double)status.st_size).text);
	fputs(" of ", stderr);
	tool_print(stderr, basename(reader->name));
	fflush(stderr);
}

static int read_traces(struct analysis *analysis, char **paths)
{
	struct reader reader;
	int error = 0;

	for (; *paths && !error; paths++) {
		if ((error = reader_open(&reader, *paths)))
			break;
		error = analysis_add(analysis, &reader);
		reader_close(&reader);
	}
	if (analysis->progress)
		fputs("\r\033[K", stderr);
	fflush(stderr);
	return error ? tool_fail(EXIT_FAILURE, "%s", reader.error) : EXIT_SUCCESS;
}

static bool is_trace(const char *path)
{
	struct reader reader;
	struct reader_event event;
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || reader_open(&reader, path))
		return false;
	reader_next(&reader, &event);
	reader_close(&reader);
	return reader.has_magic;
}

static int write_page(const char *path, const json_t *report)
{
	FILE *stream = fopen(path, "w");
	bool failed = !stream;

	if (stream) {
		render_page(stream, report);
		failed = ferror(stream);
		failed |= fclose(stream) != 0;
	}
	if (failed)
		return tool_fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
	return tool_fail(EXIT_SUCCESS, "the page is in %s", path);
}

static int present(json_t *report, const char *page, bool json)
{
	json_t *item;
	size_t i;
	int status = EXIT_SUCCESS;

	json_array_foreach(json_object_get(report, "notices"), i, item)
		tool_fail(EXIT_SUCCESS, "notice: %s", json_string_value(item));
	if (page && !strcmp(page, "-")) {
		render_page(stdout, report);
		return status;
	}
	if (!json)
		render_text(stdout, report);
	fflush(stdout);
	if (page)
		status = write_page(page, report);
	json_array_foreach(json_object_get(report, "processes"), i, item)
		json_object_del(item, "charts");
	if (json)
		tool_print_json(json_incref(report));
	return status;
}

static int report_on(struct analysis *analysis, char **paths, const char *page, bool json)
{
	json_t *report;
	int status;

	if (page && is_trace(page))
		return tool_fail(EXIT_USAGE, "the page would replace the trace %s", page);
	if (page && json && !strcmp(page, "-"))
		return tool_fail(EXIT_USAGE, "--json and --html=- both need standard output");
	analysis->with_charts = page;
	analysis->progress = isatty(STDERR_FILENO) ? show_progress : NULL;
	analysis_begin(analysis);
	status = read_traces(analysis, paths);
	report = analysis_finish(analysis);
	if (!status)
		status = present(report, page, json);
	json_decref(report);
	return status;
}

static bool parse_cost(const char *text, double *value)
{
	char *end;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): getopt saw to it */
	*value = strtod(text, &end);
	return end != text && !end[strspn(end, " ")] && *value >= 0 && *value < 1e15;
}

static bool names_a_page(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && (!strcasecmp(dot, ".html") || !strcasecmp(dot, ".htm"));
}

int omh_report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "html", optional_argument, NULL, 'H' },
		{ "json", no_argument, NULL, 'j' },
		{ "min-size", required_argument, NULL, 'm' },
		{ "base-us", required_argument, NULL, 'u' },
		{ "byte-ns", required_argument, NULL, 'n' },
		{ 0 },
	};
	struct analysis analysis = { .base_us = 16, .byte_ns = 0.06 }; /* UCX's estimate */
	const char *page = NULL;
	size_t min_size = 8192;
	bool json = false;
	int option, status;
	glob_t found;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		switch (option) {
		case 'h':
			return fputs(usage, stdout) < 0;
		case 'H':
			page = optarg			    ? optarg
			       : names_a_page(argv[optind]) ? argv[optind++]
							    : DEFAULT_PAGE;
			break;
		case 'j':
			json = true;
			break;
		case 'm':
			if (omh_parse_size(optarg, &min_size))
				return tool_fail(EXIT_USAGE,
						 "\"%s\" is not a size, such as 8192 or 8K",
						 optarg);
			break;
		case 'u':
		case 'n':
			if (!parse_cost(optarg,
					option == 'u' ? &analysis.base_us : &analysis.byte_ns))
				return tool_fail(EXIT_USAGE,
						 "\"%s\" is not a cost, such as 16 or 0.06",
						 optarg);
			break;
		default:
			return tool_bad_option(option, argv);
		}
	}
	analysis.min_size = min_size;
	if (optind < argc)
		return report_on(&analysis, argv + optind, page, json);
	if (glob(DEFAULT_TRACES, 0, NULL, &found))
		return tool_fail(EXIT_USAGE, "no trace was named, and there is no " DEFAULT_TRACES
					     " here: make one with omh run");
	status = report_on(&analysis, found.gl_pathv, page, json);
	globfree(&found);
	return status;
}
