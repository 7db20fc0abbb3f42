/* The preload is all that a job needs: it finds out, in the process, what the MPI is made of. */
#include "environment.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/launch.h"
#include "contrib/omh/tool.h"
#include "private.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum {
	QUIET,
	REQUIRE
};
const struct environment_option environment_options[] = {
	[QUIET] = { "quiet", "OPAL_MEMHOOKS_QUIET" },
	[REQUIRE] = { "require", "OPAL_MEMHOOKS_REQUIRE" },
	{ "keep-memory", "OMH_KEEP_MEMORY" },
	{ "verbs-cache", "OMH_VERBS_CACHE" },
	{ "strict", "OMH_STRICT" },
	{ 0 },
};

const char *const environment_preloads[] = {
	"libopal_memhooks_protect.so",
#ifdef NEEDS_SYMBOLS /* without the patcher, only these see releases as they happen */
	"libopal_memhooks_ptmalloc.so",
	"libopal_memhooks_interpose.so",
#endif
	NULL,
};

/* The variable may be the site's, from which a user can opt out. The option is the user's own. */
static int check_demand(void)
{
	struct omh_settings settings;

	omh_settings_copy(&settings);
	if (settings.protect)
		return 0;
	return tool_fail(EXIT_NOT_STARTED,
			 "--require cannot be met while OMH_PROTECT is off (drop one of the two)");
}

int environment_read_options(int argc, char **argv, const char *usage, bool *unset)
{
	struct option options[COUNT(environment_options) + 2] = { 0 }, *more = options;
	int option, status = 0;
	bool is_required = false;

	/* Each value is the option's index, plus one. */
	for (int i = 0; environment_options[i].name; i++)
		*more++ = (struct option){ environment_options[i].name, no_argument, NULL, i + 1 };
	*more++ = (struct option){ "help", no_argument, NULL, 'h' };
	if (unset)
		*more = (struct option){ "unset", no_argument, NULL, 'u' };
	while (!status && (option = getopt_long(argc, argv, "+:hq", options, NULL)) != -1) {
		const size_t index = option == 'q' ? QUIET : (size_t)option - 1;

		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option == 'u' && unset)
			*unset = true;
		else if (index < COUNT(environment_options) - 1)
			status = launch_set(environment_options[index].variable, "1");
		else
			status = tool_bad_option(option, argv);
		is_required |= index == REQUIRE;
	}
	if (!status && is_required)
		status = check_demand();
	return status ? status : ENVIRONMENT_GO_ON;
}

int environment_protect(void)
{
	int status = 0;

	for (const char *const *library = environment_preloads; !status && *library; library++) {
		const char *list = getenv("LD_PRELOAD");

		if (!list || !strstr(list, *library))
			status = launch_preload(*library);
	}
	return status;
}

/* Removes each item that ends with name, and one separator beside it. */
static int remove_item(const char *variable, const char *separators, const char *name)
{
	const char *item = getenv(variable);
	char *list, *end;
	int status;

	if (!item)
		return 0;
	list = end = tool_allocate(strlen(item) + 1, 1);
	for (const char *first = item; *item;) {
		const char *start = item + (item != first);
		const char *after = start + strcspn(start, separators);

		if ((size_t)(after - start) < strlen(name) ||
		    memcmp(after - strlen(name), name, strlen(name)) != 0)
			end = mempcpy(end, end == list ? start : item,
				      (size_t)(after - (end == list ? start : item)));
		first = NULL;
		item = after;
	}
	status = *list ? launch_set(variable, list) : unsetenv(variable);
	free(list);
	return status;
}

int environment_unprotect(void)
{
	int status = 0;

	for (const char *const *library = environment_preloads; !status && *library; library++)
		status = remove_item("LD_PRELOAD", ": ", *library);
	/* launch_preload needs that list only for a folder with a space. */
	if (!status && strchr(launch_folder(), ' '))
		status = remove_item("LD_LIBRARY_PATH", ":", launch_folder());
	return status;
}
