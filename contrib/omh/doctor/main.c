/* omh doctor: runs the checks, and sums their findings up. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>

#include "checks.h"
#include "contrib/omh/doctor/devices.h"
#include "contrib/omh/info/probe.h"
#include "private.h"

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

static int examine(const struct doctor_options *options)
{
	static const struct {
		const char *word, *summary;
	} verdicts[] = {
		{ "unsafe", "A send could carry old data here, or a memory call broke." },
		{ "uncached", "Nothing can go stale, but each use of a buffer registers it." },
		{ "unproven", "Every release was seen, but no pinned page could be checked." },
		{ "safe",
		  "Registrations are cached, and no release that was tried left one stale." },
	};

	if (omh_init() || probe_cache() < 0)
		return tool_fail(EXIT_FAILURE, "%s", omh_last_error());
	json_t *routes = json_array();

	struct omh_totals totals = { .size = sizeof(totals) };
	struct omh_settings settings;

	omh_read_totals(&totals);
	omh_settings_copy(&settings);
	bool caching = doctor_check_hooks(&totals);

	/* Each route starts the library afresh, in a child. */
	omh_finalize();
	struct doctor_tally tally = doctor_check_routes(routes);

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

	doctor_conclude(
		verdicts[verdict].word, verdicts[verdict].summary,
		"this library's cache. To check your MPI's own, run omh doctor --mpi under its launcher.",
		json_pack("{sb ss so so}", "strict", settings.strict, "level", totals.level_name,
			  "level_cause", tool_string(totals.level_cause), "routes", routes),
		options);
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
	return chosen.mpi_option ? doctor_examine_mpi(&chosen) : examine(&chosen);
}
