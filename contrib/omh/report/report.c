/* omh report: its options, its files and its progress. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "contrib/observe/run/preload.h"
#include "contrib/omh/tool.h"
#include "notices.h"
#include "render.h"
#include "runs.h"
#include "sources.h"

#define DEFAULT_PAGE "omh-report.html"

static const char usage[] =
	"Usage: omh report [OPTION...] [TRACE...]\n\n"
	"Finds lost time in the traces of omh run: what share of a job goes to registering\n"
	"memory, at which lines, and what would win it back. TRACE is a file, perhaps gzipped,\n"
	"or a folder. It is " DEFAULT_TRACES " by default, and - is standard input.\n\n"
	"  --html[=FILE]    also write a page of charts (default: " DEFAULT_PAGE "; - for stdout)\n"
	"  --json           print JSON in place of the summary\n"
	"  --run NUMBER     which run, if the traces are of several (default: the latest), or all\n"
	"  --min-size SIZE  MPI copies smaller buffers, and does not register them (default: 8K)\n"
	"  --base-us US     microseconds that each registration takes (default: 16)\n"
	"  --byte-ns NS     and nanoseconds for each byte (default: 0.06)\n";

static void show_progress(const struct reader *reader)
{
	fprintf(stderr, "\r\033[Komh: read %s of ", tool_bytes((double)reader->bytes).text);
	tool_print(stderr, basename(reader->name));
	fflush(stderr);
}

/* A rank that dies early leaves an empty file, which must not cost the user the others. */
static int read_traces(struct runs *runs, const struct sources *sources, json_t *empty)
{
	const bool at_terminal = isatty(STDERR_FILENO);
	int status = EXIT_SUCCESS;

	for (size_t i = 0; i < sources->count && !status; i++) {
		struct recording *recording = tool_allocate(1, sizeof(*recording));
		const struct reader *reader = &recording->reader;
		const bool failed = sources_open(&recording->reader, sources->paths[i]) ||
				    recording_read(recording, runs->options.min_size,
						   at_terminal ? show_progress : NULL);

		if (!failed && at_terminal)
			show_progress(reader);
		if (!failed)
			runs_add(runs, recording);
		if (at_terminal)
			fputs("\r\033[K", stderr);
		fflush(stderr);
		if (reader->is_empty && (runs->list || i + 1 < sources->count))
			notices_add(
				empty, reader->name,
				"is empty (did the process die, or the disk fill?), and was left out.");
		else if (failed)
			status = tool_fail(EXIT_FAILURE, "%s", reader->error);
		recording_free(recording);
	}
	return status;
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

static int report_on(struct runs *runs, const struct sources *sources, const char *page, bool json)
{
	json_t *report, *empty;
	int status;

	if (page && sources_is_trace(page))
		return tool_fail(EXIT_USAGE, "the page would replace the trace %s", page);
	if (page && json && !strcmp(page, "-"))
		return tool_fail(EXIT_USAGE, "--json and --html=- both need standard output");
	if ((status = replay_prepare()))
		return status;
	runs->options.with_charts = page;
	empty = json_object();
	status = read_traces(runs, sources, empty);
	report = runs_finish(runs);
	if (!status && !report)
		status = tool_fail(EXIT_FAILURE,
				   "these traces have no run %ld: leave out --run to list them",
				   runs->wanted);
	if (!status) {
		notices_list(empty, json_object_get(report, "notices"));
		status = present(report, page, json);
	}
	json_decref(empty);
	json_decref(report);
	return status;
}

static int report_on_paths(struct runs *runs, char **paths, const char *page, bool json)
{
	struct sources sources = { 0 };
	int status = *paths ? 0 : sources_add_default(&sources);

	for (; *paths && !status; paths++)
		status = sources_add(&sources, *paths);
	if (!status) {
		sources_sort(&sources);
		status = report_on(runs, &sources, page, json);
	}
	sources_free(&sources);
	return status;
}

static bool parse_run(const char *text, long *run)
{
	char *end;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): getopt saw to it */
	*run = strcasecmp(text, "all") ? strtol(text, &end, 10) : RUN_ALL;
	return !strcasecmp(text, "all") || (*run > 0 && !*end);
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
		{ "run", required_argument, NULL, 'r' },
		{ "min-size", required_argument, NULL, 'm' },
		{ "base-us", required_argument, NULL, 'u' },
		{ "byte-ns", required_argument, NULL, 'n' },
		{ 0 },
	};
	struct runs runs = { .options.prices = { .base_us = 16, .byte_ns = 0.06 } }; /* UCX's */
	struct prices *prices = &runs.options.prices;
	const char *page = NULL;
	size_t min_size = PRELOAD_MIN_SIZE;
	bool json = false;
	int option;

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
		case 'r':
			if (!parse_run(optarg, &runs.wanted))
				return tool_fail(EXIT_USAGE,
						 "\"%s\" is not a run: give its number, or all",
						 optarg);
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
					option == 'u' ? &prices->base_us : &prices->byte_ns))
				return tool_fail(EXIT_USAGE,
						 "\"%s\" is not a cost, such as 16 or 0.06",
						 optarg);
			break;
		default:
			return tool_bad_option(option, argv);
		}
	}
	runs.options.min_size = min_size;
	return report_on_paths(&runs, argv + optind, page, json);
}
