/* omh env: the variables that omh protect would set, as commands for a job script to evaluate. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/launch.h"
#include "contrib/omh/protect/environment.h"
#include "contrib/omh/tool.h"

static const char usage[] =
	"Usage: eval \"$(omh env [OPTION...])\"\n\n"
	"Prints the settings of omh protect for a POSIX shell. Every job that the shell then\n"
	"starts runs as under omh protect.\n\n" ENVIRONMENT_OPTIONS_HELP;

static void print_export(const char *name, const char *value)
{
	printf("export %s='", name);
	for (; *value; value++)
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	puts("';"); /* so that it also works where an unquoted $(omh env) joins the lines */
}

static int prepare(int argc, char **argv)
{
	int status = environment_read_options(argc, argv, usage);

	if (status != ENVIRONMENT_GO_ON)
		return status;
	if (optind < argc)
		return tool_fail(EXIT_USAGE, "env takes no argument, but was given \"%s\"",
				 argv[optind]);
	status = launch_check_settings();
	status = status ? status : environment_protect();
	return status ? status : ENVIRONMENT_GO_ON;
}

int omh_env_main(int argc, char **argv)
{
	const int status = prepare(argc, argv);

	/* Given nothing, eval would succeed, and the job would run unprotected. */
	if (status > 0)
		puts("false");
	if (status != ENVIRONMENT_GO_ON)
		return status;
	for (const char *const *name = environment_variables; *name; name++) {
		const char *value = getenv(*name);

		/* That list is ours to change only if the libraries' folder has a space. */
		if (value &&
		    (strcmp(*name, "LD_LIBRARY_PATH") != 0 || strchr(launch_folder(), ' ')))
			print_export(*name, value);
	}
	return EXIT_SUCCESS;
}
