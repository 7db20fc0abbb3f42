/* omh: the table of commands, and dispatch. */
#include "config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

static const struct {
	const char *name, *summary;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "protect", "run an unmodified MPI program with no stale registration", omh_protect_main },
	{ "env", "print the settings of protect, for a job script", omh_env_main },
	{ "summary", "say how a site's jobs fared, from their records", omh_summary_main },
	{ "info", "list the components and the settings", omh_info_main },
	{ "doctor", "check that this machine can cache registrations safely", omh_doctor_main },
	{ "check", "find the lines that make a program send stale bytes", omh_check_main },
	{ "run", "trace an unmodified program, also under mpirun", omh_run_main },
	{ "report", "tell from traces where registration costs time", omh_report_main },
};
#define COMMANDS (sizeof(commands) / sizeof(*commands))

static void usage(FILE *stream)
{
	fputs("Usage: omh COMMAND [OPTION...]\n"
	      "       omh --help | --version\n\n",
	      stream);
	for (size_t i = 0; i < COMMANDS; i++)
		fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nEach command has its own --help. For example:\n"
	      "  mpirun -np 2 omh protect -- ./program\n",
	      stream);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("omh (" PACKAGE_NAME ") " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < COMMANDS; i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].main(argc, argv);
	return tool_fail(EXIT_USAGE, "there is no %s \"%s\"",
			 *argv[0] == '-' ? "option" : "command", argv[0]);
}

static void *allocate_json(size_t size)
{
	return tool_allocate(1, size);
}

int main(int argc, char **argv)
{
	int status;

	setvbuf(stderr, NULL, _IOLBF, 0); /* ranks share it */
	json_set_alloc_funcs(allocate_json, free);
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		return tool_fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
	return status;
}
