/* omh protect: becomes the program, so that its input, output, signals and status are its own. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/closing.h"
#include "components/bridge/job/job.h"
#include "components/bridge/job/program.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "environment.h"
#include "private.h"

static const char usage[] =
	"Usage: [mpirun ...] omh protect [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs an unmodified PROGRAM so that its MPI never sends from a stale registration. Each\n"
	"node ends with one line that says whether the job was protected.\n\n" ENVIRONMENT_OPTIONS_HELP
	"\n"
	"OMH_PROTECT=off runs PROGRAM as it is. OMH_RECORD=FOLDER leaves a record for omh summary.\n"
	"The exit status is the program's; or 125 if omh fails, 126 if the program cannot be\n"
	"run, and 127 if it is not found.\n";

/* Nothing of ours will run in the program, so this rank is counted, and leaves, before it starts.
 */
static int run_unprotected(char **argv, const struct omh_settings *settings, const char *path,
			   const char *obstacle)
{
	const struct closing closing = { .fd = STDERR_FILENO, .is_quiet = settings->quiet };
	struct omh_report *report = job_join(JOB_STARTED, basename(argv[0]));

	snprintf(report->cause, sizeof(report->cause), PROGRAM_LACKS_PRELOAD ": %s", basename(path),
		 obstacle);
	report->has_cause = 1;
	if (settings->require) {
		closing_stop(&closing, report->cause);
		return EXIT_NOT_STARTED;
	}
	closing_leave(&closing);
	/* A 32-bit loader complains of the preload. Any other program may start ranks that take it.
	 */
	if (obstacle == program_is_32_bit ? environment_unprotect() : environment_protect())
		return EXIT_NOT_STARTED;
	return launch_exec(argv);
}

static int run_protected(char **argv)
{
	const int status = environment_protect();
	int error;

	if (status)
		return status;
	job_join(JOB_STARTED, basename(argv[0]));
	if ((error = job_bequeath()))
		return tool_fail(EXIT_NOT_STARTED, "cannot set %s: %s", JOB_VARIABLE,
				 strerror(error));
	return launch_exec(argv);
}

/* Returns only if the program was not started. */
static int become(int argc, char **argv)
{
	int status = environment_read_options(argc, argv, usage, NULL);
	struct omh_settings settings;
	char path[PATH_MAX];
	const char *obstacle;

	if (status != ENVIRONMENT_GO_ON)
		return status;
	if (optind == argc)
		return tool_fail(EXIT_USAGE,
				 "protect needs a program, as in: omh protect -- ./program");
	argv += optind;
	omh_settings_copy(&settings);
	if (!settings.protect)
		return launch_become(argv);
	if ((status = launch_find(argv[0], path, &obstacle)) || (status = launch_check_settings()))
		return status;
	return obstacle ? run_unprotected(argv, &settings, path, obstacle) : run_protected(argv);
}

int omh_protect_main(int argc, char **argv)
{
	FILE *const errors = stderr;
	char *message = NULL;
	size_t length = 0;
	FILE *held = open_memstream(&message, &length);
	int status;

	/* Every rank meets the same mistake, so the message is held until one is chosen to say it.
	 */
	stderr = held ? held : errors;
	status = become(argc, argv);
	stderr = errors;
	if (held && fclose(held) == 0 && length) {
		job_join(JOB_STARTED, NULL);
		if (job_is_first_to_say(message))
			fputs(message, stderr);
		closing_leave(&(struct closing){ .fd = STDERR_FILENO, .never_ran = true });
	}
	free(message);
	return status;
}
