/*
 * Every bridge that was built is loaded, since each stays idle until its runtime calls it. So the
 * choice among them is made in the process, by what the MPI turns out to be made of. The module
 * file, contrib/site/modulefile.in, has the same settings.
 */
#include "environment.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "components/bridge/job/bridge.h"
#include "components/bridge/job/job.h"
#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
/* Open MPI prefers the longer of a parameter's two names. mpirun 5.0 would hand the usual one on to
 * PMIx, which then complains of every component. */
#define OMPI_PATH "OMPI_MCA_opal_mca_base_component_path"
#define USUAL_OMPI_PATH "OMPI_MCA_mca_base_component_path"

const char *const environment_variables[] = {
	"LD_PRELOAD",	    "LD_LIBRARY_PATH",	  OMPI_PATH, "OMH_STRICT",
	JOB_QUIET_VARIABLE, JOB_REQUIRE_VARIABLE, NULL,
};

int environment_read_options(int argc, char **argv, const char *usage)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "quiet", no_argument, NULL, 'q' },
						 { "require", no_argument, NULL, 'r' },
						 { "strict", no_argument, NULL, 's' },
						 { 0 } };
	int option, status = 0;

	while (!status && (option = getopt_long(argc, argv, "+:hq", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == 'q')
			status = launch_set(JOB_QUIET_VARIABLE, "1");
		else if (option == 'r')
			status = launch_set(JOB_REQUIRE_VARIABLE, "1");
		else if (option == 's')
			status = launch_set("OMH_STRICT", "1");
		else
			status = tool_bad_option(option, argv);
	}
	return status ? status : ENVIRONMENT_GO_ON;
}

/* The library judges the OMH_* settings. These are the bridges' own. */
static int check_switches(void)
{
	static const char *const names[] = { JOB_QUIET_VARIABLE, JOB_REQUIRE_VARIABLE,
					     "OPAL_MEMHOOKS_REPORT", "OPAL_MEMHOOKS_VERBS_REMOTE" };

	for (size_t i = 0; i < COUNT(names); i++) {
		const char *wrong = omh_bridge_switch(names[i], &(bool){ false });

		if (wrong)
			return tool_fail(EXIT_NOT_STARTED, "%s=%.60s: %s", names[i],
					 getenv(names[i]), wrong);
	}
	return 0;
}

/* What follows either of our prefixes in the variable's name; empty for anybody else's. */
static struct omh_text stem_of(const char *variable)
{
	static const char *const prefixes[] = { "OMH_", "OPAL_MEMHOOKS_" };

	for (size_t i = 0; i < COUNT(prefixes); i++) {
		const size_t length = strlen(prefixes[i]);

		if (strncmp(variable, prefixes[i], length) == 0)
			return (struct omh_text){ variable + length,
						  strcspn(variable + length, "=") };
	}
	return (struct omh_text){ variable, 0 };
}

/* The options' variables have two prefixes. A demand with the wrong one must not go unheard. */
static int check_spelling(void)
{
	static const char *const names[] = { "OMH_STRICT", JOB_QUIET_VARIABLE,
					     JOB_REQUIRE_VARIABLE };

	for (char **variable = environ; *variable; variable++) {
		const size_t length = strcspn(*variable, "=");

		for (size_t i = 0; i < COUNT(names); i++)
			if (omh_text_resembles(stem_of(*variable), stem_of(names[i]).start) &&
			    (length != strlen(names[i]) ||
			     strncmp(*variable, names[i], length) != 0))
				return tool_fail(
					EXIT_NOT_STARTED,
					"%.*s is not a setting, but it looks like %s: correct it or unset it",
					(int)length, *variable, names[i]);
	}
	return 0;
}

static bool is_installed(const char *file)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", launch_folder(), file);
	return access(path, R_OK) == 0;
}

static bool holds(const char *variable, const char *text)
{
	const char *list = getenv(variable);

	return list && strstr(list, text);
}

static int preload(const char *library)
{
	return holds("LD_PRELOAD", library) ? 0 : launch_preload(library);
}

static int add_preloads(void)
{
	static const char *const optional[] = {
#ifdef NEEDS_SYMBOLS /* without the patcher, only these see releases */
		"libopal_memhooks_ptmalloc.so",		 "libopal_memhooks_interpose.so",
#endif
		"libopal_memhooks_verbs_preload.so",	 "libopal_memhooks_ucx_preload.so",
		"libopal_memhooks_libfabric_preload.so",
	};
	int status = preload("libopal_memhooks_protect.so");

	for (size_t i = 0; !status && i < COUNT(optional); i++)
		if (is_installed(optional[i]))
			status = preload(optional[i]);
	return status;
}

static const char *value_or(const char *variable, const char *otherwise)
{
	const char *value = getenv(variable);

	return value && *value ? value : otherwise;
}

static int add_components(void)
{
	const bool in_build_tree = is_installed("mca_hook_omh.so");
	const char *old =
		value_or(OMPI_PATH, value_or(USUAL_OMPI_PATH, "SYSTEM_DEFAULT:USER_DEFAULT"));
	char folder[PATH_MAX + NAME_MAX], *path;
	int status;

	snprintf(folder, sizeof(folder), "%s%s", launch_folder(),
		 in_build_tree ? "" : "/opal_memhooks/openmpi");
	/* Open MPI reads no further than a missing folder. So ours must exist, and comes first. */
	if (access(folder, X_OK) || holds(OMPI_PATH, folder))
		return 0;
	path = tool_allocate(strlen(folder) + strlen(old) + 2, 1);
	sprintf(path, "%s:%s", folder, old);
	status = launch_set(OMPI_PATH, path);
	free(path);
	return status;
}

int environment_protect(void)
{
	int status = check_switches();

	status = status ? status : check_spelling();
	status = status ? status : add_preloads();
	return status ? status : add_components();
}
