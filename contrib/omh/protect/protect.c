/* omh protect: becomes the program, so that its input, output, signals and status are its own. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "components/bridge/job/job.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "environment.h"

static const char usage[] =
	"Usage: [mpirun ...] omh protect [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
	"Runs an unmodified PROGRAM on our registration cache, or with our hooks feeding that of\n"
	"its MPI, and ends with one line a node that says which.\n\n" ENVIRONMENT_OPTIONS_HELP "\n"
	"The exit status is the program's; or 125 if omh fails, 126 if the program cannot be\n"
	"run, and 127 if it is not found.\n";

/* Returns only if the program was not started. */
static int become(int argc, char **argv)
{
	int status = environment_read_options(argc, argv, usage);

	if (status != ENVIRONMENT_GO_ON)
		return status;
	if (optind == argc)
		return tool_fail(EXIT_USAGE,
				 "protect needs a program, as in: omh protect -- ./program");
	status = launch_check(argv[optind], "protect");
	status = status ? status : environment_protect();
	return status ? status : launch_exec(argv + optind);
}

int omh_protect_main(int argc, char **argv)
{
	FILE *const errors = stderr;
	const int error = job_join();
	char *message = NULL;
	size_t length = 0;
	FILE *held = open_memstream(&message, &length);
	int status;

	if (error)
		tool_fail(0, "there will be no closing line: cannot make a folder in /dev/shm: %s",
			  strerror(error));
	/* Every rank meets the same mistake, so the message is held until one is chosen to say it.
	 */
	stderr = held ? held : errors;
	status = become(argc, argv);
	stderr = errors;
	if (held && fclose(held) == 0 && job_is_first_to_say(message))
		fputs(message, stderr);
	free(message);
	job_leave(NULL);
	return status;
}
