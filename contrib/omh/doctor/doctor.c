/* omh doctor: runs the checks, and sums their findings up. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "contrib/omh/doctor/devices.h"
#include "contrib/omh/info/probe.h"
#include "contrib/routes/routes.h"
#include "doctor.h"

enum {
	CHILD_TIME_LIMIT_S = 20
};

static const char usage[] =
	"Usage: omh doctor [--json] [--verbose]\n"
	"       mpirun -np 3 --map-by node omh doctor --mpi[=LIBRARY] [--json] [--verbose]\n\n"
	"Releases pinned pages in every known way, to see whether a cache here ever serves the old\n"
	"ones, and checks the locked-memory limit, the kernel, other hook libraries, the fabrics and\n"
	"their locality. Run it with the settings and the limits of your job.\n\n"
	"  --mpi          instead, send real messages through the launcher's MPI after each route:\n"
	"                 stock from rank 0, protected from rank 1, and strict from rank 2\n"
	"  --json         print one JSON document\n"
	"  -v, --verbose  list every route\n\n"
	"Exit status: 0 if caching is on and nothing went stale, 1 if not, 2 for a wrong command line.\n";

static json_t *findings;

void doctor_find(const char *check, enum doctor_status status, const char *remedy,
		 const char *format, ...)
{
	static const char *const names[] = { "ok", "note", "warning", "failure" };
	char detail[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	json_array_append_new(findings,
			      json_pack("{ss ss so so}", "name", check, "status", names[status],
					"detail", tool_string(detail), "remedy",
					remedy ? tool_string(remedy) : json_null()));
}

void doctor_append(struct doctor_text *text, const char *separator, const char *item)
{
	size_t used = strlen(text->bytes);

	snprintf(text->bytes + used, sizeof(text->bytes) - used, "%s%s", used ? separator : "",
		 item);
}

void doctor_silence(void)
{
	int null = open("/dev/null", O_WRONLY);

	if (null < 0)
		return;
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
}

bool doctor_ask_child(void (*ask)(struct doctor_text *answer), struct doctor_text *answer)
{
	struct doctor_text *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = -1;

	*answer = (struct doctor_text){ "" };
	if (shared == MAP_FAILED)
		return false;
	fflush(NULL);
	pid_t child = fork();

	if (child == 0) {
		alarm(CHILD_TIME_LIMIT_S);
		doctor_silence();
		ask(shared);
		_exit(EXIT_SUCCESS);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	*answer = *shared;
	munmap(shared, sizeof(*shared));
	return status == 0;
}

const char *doctor_host(void)
{
	static char name[DOCTOR_HOST_SIZE];

	gethostname(name, sizeof(name) - 1);
	return name;
}

static const char *field(const json_t *object, const char *name)
{
	const char *value = json_string_value(json_object_get(object, name));

	return value ? value : "";
}

static void print_report(const json_t *report, bool verbose)
{
	const char *heading = "\nRemedies:\n";
	const json_t *item;
	size_t i;

	json_array_foreach(verbose ? json_object_get(report, "routes") : NULL, i, item)
	{
		printf("%-8s %s%s", field(item, "outcome"), field(item, "name"),
		       *field(item, "detail") ? ": " : "");
		tool_print(stdout, field(item, "detail"));
		putchar('\n');
	}
	if (verbose)
		putchar('\n');
	json_array_foreach(findings, i, item)
	{
		printf("%-8s %-14s ", field(item, "status"), field(item, "name"));
		tool_print(stdout, field(item, "detail"));
		putchar('\n');
	}
	printf("\nVerdict: %s. %s\nHost:    ", field(report, "verdict"), field(report, "summary"));
	tool_print(stdout, field(report, "host"));
	fputs("\nCovers:  ", stdout);
	tool_print(stdout, field(report, "covers"));
	putchar('\n');
	json_array_foreach(findings, i, item)
	{
		if (!*field(item, "remedy"))
			continue;
		printf("%s- %s: ", heading, field(item, "name"));
		tool_print(stdout, field(item, "remedy"));
		putchar('\n');
		heading = "";
	}
}

void doctor_conclude(const char *verdict, const char *summary, const char *covers, json_t *more,
		     const struct doctor_options *options)
{
	json_t *report = json_pack("{ss ss so so so}", "verdict", verdict, "summary", summary,
				   "host", tool_string(doctor_host()), "covers",
				   tool_string(covers), "checks", findings);

	json_object_update_new(report, more);
	if (options->json) {
		tool_print_json(report);
	} else {
		print_report(report, options->verbose);
		json_decref(report);
	}
}

static int examine(const struct doctor_options *options)
{
	static const struct {
		const char *word, *summary;
	} verdicts[] = {
		{ "unsafe", "Our cache can serve old pages here, or a route broke." },
		{ "uncached",
		  "Our cache cannot go stale, since every use of a buffer registers it." },
		{ "unproven", "Every release was seen, but no pinned page could be checked." },
		{ "safe", "Our cache keeps registrations, and no promised route left one stale." },
	};

	if (omh_init() || probe_cache() < 0)
		return tool_fail(EXIT_FAILURE, "%s", omh_last_error());
	json_t *routes = json_array();

	bool caching = doctor_check_hooks(), strict = route_is_strict();

	/* Each route starts the library afresh, in a child. */
	omh_finalize();
	struct doctor_tally tally = doctor_check_routes(strict, routes);

	if (caching && !tally.kept && !tally.unsafe) {
		doctor_blame_budget();
		caching = false;
	}
	tally.unsafe += doctor_check_neighbours(caching);
	tally.unsafe += doctor_check_devices(routes);
	doctor_check_locked_memory();
	doctor_check_kernel();
	doctor_check_fabrics();
	doctor_check_locality();

	size_t verdict = tally.unsafe ? 0 : !caching ? 1 : !tally.pinned ? 2 : 3;
	char covers[256];

	snprintf(covers, sizeof(covers),
		 "this library's cache, for releases %s. Not your MPI's own cache: for that, run "
		 "omh doctor --mpi under its launcher.",
		 strict ? "through libc and most outside it"
			: "through libc, but not of truncated files");
	doctor_conclude(verdicts[verdict].word, verdicts[verdict].summary, covers,
			json_pack("{sb so}", "strict", strict, "routes", routes), options);
	return caching && !tally.unsafe ? EXIT_SUCCESS : EXIT_FAILURE;
}

int omh_doctor_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "json", no_argument, NULL, 'j' },
						 { "mpi", optional_argument, NULL, 'm' },
						 { "verbose", no_argument, NULL, 'v' },
						 { 0 } };
	struct doctor_options chosen = { 0 };
	int option;

	while ((option = getopt_long(argc, argv, ":hv", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == 'j') {
			chosen.json = true;
		} else if (option == 'v') {
			chosen.verbose = true;
		} else if (option == 'm') {
			chosen.mpi_option = argv[optind - 1];
			chosen.library = optarg && *optarg ? optarg : NULL;
		} else {
			return tool_bad_option(option, argv);
		}
	}
	if (optind < argc)
		return tool_fail(EXIT_USAGE, "doctor takes no argument, but was given \"%s\"",
				 argv[optind]);
	/* The checks must not write over the trace that the user's shell is set up for. */
	unsetenv("OMH_TRACE");
	/* A launcher may have left it ignored, and children could then not be waited for. */
	signal(SIGCHLD, SIG_DFL);
	findings = json_array();
	return chosen.mpi_option ? doctor_examine_mpi(&chosen) : examine(&chosen);
}
