/* omh env: the variables that omh protect would set, as commands for a job script to evaluate. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/launch.h"
#include "contrib/omh/protect/environment.h"
#include "contrib/omh/tool.h"

/* What --unset must undo, with a colon between the items: NAME for a variable that was unset or a
 * list that was added to, and NAME=VALUE for a setting that had another value. */
#define UNDO "OPAL_MEMHOOKS_UNDO"
#define VARIABLES_MAX 16

static const char usage[] =
	"Usage: eval \"$(omh env [OPTION...])\"\n\n"
	"Prints the settings of omh protect for a POSIX shell. Every MPI job that the shell then\n"
	"starts runs as under omh protect. Other programs are left alone.\n\n" ENVIRONMENT_OPTIONS_HELP
	"  --unset        print the commands that undo omh env\n";

/* Each that this command may change, and its value before. The list ends with a null name. */
static struct variable {
	const char *name, *old;
	bool is_list;
} variables[VARIABLES_MAX] = { { .name = "LD_PRELOAD", .is_list = true },
			       { .name = "LD_LIBRARY_PATH", .is_list = true } };

static void note_variables(void)
{
	struct variable *variable = variables + 2;

	for (const struct environment_option *option = environment_options; option->name; option++)
		variable++->name = option->variable;
	variable->name = UNDO;
	/* The environment's own texts outlast setenv and unsetenv. */
	for (variable = variables; variable->name; variable++)
		variable->old = getenv(variable->name);
}

static bool has_changed(const struct variable *variable)
{
	const char *value = getenv(variable->name);

	return value && variable->old ? strcmp(value, variable->old) != 0 : value != variable->old;
}

/* What follows the name in its item of UNDO, or NULL. */
static const char *undo_item(const char *name)
{
	const size_t length = strlen(name);

	for (const char *item = getenv(UNDO); item; item = strchr(item, ':')) {
		item += *item == ':';
		if (strncmp(item, name, length) == 0 && strchr("=:", item[length]))
			return item + length;
	}
	return NULL;
}

/* After a second omh env, the way back is still to the time before the first. */
static int note_changes(void)
{
	int status = getenv(UNDO) ? 0 : launch_set(UNDO, "");

	for (const struct variable *at = variables; !status && strcmp(at->name, UNDO) != 0; at++) {
		const bool has_value = at->old && !at->is_list;
		char item[128];

		snprintf(item, sizeof(item), "%s%s%s", at->name, has_value ? "=" : "",
			 has_value ? at->old : "");
		if (has_changed(at) && !undo_item(at->name))
			status = launch_append(UNDO, item);
	}
	return status;
}

static int undo(void)
{
	int status = !getenv(UNDO) || undo_item("LD_PRELOAD") ? environment_unprotect() : 0;

	for (const struct environment_option *at = environment_options; !status && at->name; at++) {
		const char *rest = undo_item(at->variable);
		char value[128];

		if (rest && *rest == '=') {
			snprintf(value, sizeof(value), "%.*s", (int)strcspn(rest + 1, ":"),
				 rest + 1);
			status = launch_set(at->variable, value);
		} else if (rest) {
			unsetenv(at->variable);
		}
	}
	unsetenv(UNDO);
	return status;
}

/* The semicolon keeps it right where an unquoted $(omh env) joins the lines. */
static void print_command(const char *name, const char *value)
{
	if (!value) {
		printf("unset %s;\n", name);
		return;
	}
	printf("export %s='", name);
	for (; *value; value++)
		if (*value == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*value);
	puts("';");
}

static int prepare(int argc, char **argv, bool *unset)
{
	int status = environment_read_options(argc, argv, usage, unset);

	if (status != ENVIRONMENT_GO_ON)
		return status;
	if (optind < argc)
		return tool_fail(EXIT_USAGE, "env takes no argument, but was given \"%s\"",
				 argv[optind]);
	if (*unset && argc > 2)
		return tool_fail(EXIT_USAGE, "env --unset takes no other option");
	if (*unset)
		status = undo();
	else if (!(status = launch_check_settings()) && !(status = environment_protect()))
		status = note_changes();
	return status ? status : ENVIRONMENT_GO_ON;
}

int omh_env_main(int argc, char **argv)
{
	bool unset = false;
	int status;

	note_variables();
	status = prepare(argc, argv, &unset);
	/* Given nothing, eval would succeed, and the job would run unprotected. */
	if (status > 0)
		puts("false");
	for (struct variable *at = variables; at->name; at++) {
		/* The output may be saved for a shell that has none of this one's settings. */
		const bool is_needed =
			!unset && getenv(at->name) &&
			(strcmp(at->name, "LD_LIBRARY_PATH") != 0 || strchr(launch_folder(), ' '));

		if (status == ENVIRONMENT_GO_ON && (is_needed || has_changed(at)))
			print_command(at->name, getenv(at->name));
	}
	return status == ENVIRONMENT_GO_ON ? EXIT_SUCCESS : status;
}
