/* omh info: the components and the settings, as omh_init finds them in this environment. */
#include "config.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/doctor/devices/devices.h"
#include "contrib/omh/tool.h"
#include "opal_memhooks.h"

static const char usage[] =
	"Usage: omh info [--json]\n\n"
	"Lists the memory components, why each is on or off, every setting, and any other\n"
	"OMH_* variable, which is ignored.\n";

static json_t *support_names(unsigned support)
{
	static const char *const names[] = { "release", "before", "alloc" };
	json_t *list = json_array();

	for (unsigned bit = 0; bit < sizeof(names) / sizeof(*names); bit++)
		if (support >> bit & 1)
			json_array_append_new(list, json_string(names[bit]));
	return list;
}

static void list_components(json_t *list)
{
	struct omh_component_info info = { .size = sizeof(info) };

	if (!list)
		printf("%-10s %-8s %-8s %-14s %s\n", "Component", "Version", "Priority",
		       "Checkpointable", "State");
	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		if (list) {
			json_array_append_new(
				list, json_pack("{ss ss si sb sb so so}", "name", info.name,
						"version", info.version, "priority", info.priority,
						"checkpointable", info.checkpointable, "active",
						info.active, "reason", tool_string(info.reason),
						"support", support_names(info.support)));
			continue;
		}
		if (*info.version)
			printf("%-10s %-8s %-8d %-14s ", info.name, info.version, info.priority,
			       info.checkpointable ? "yes" : "no");
		else /* its library is not loaded, so nothing is known of it */
			printf("%-10s %-8s %-8s %-14s ", info.name, "-", "-", "-");
		printf("%s: ", info.active ? "on" : "off");
		tool_print(stdout, info.reason);
		putchar('\n');
	}
}

static void list_settings(json_t *list, const char *trace)
{
	struct omh_setting_info info = { .size = sizeof(info) };

	if (!list)
		puts("\nSettings");
	for (size_t i = 0; !omh_setting_read(i, &info); i++) {
		if (trace && !strcmp(info.name, "OMH_TRACE")) {
			info.value = trace;
			info.source = "environment";
		}
		if (!strcmp(info.source, "ignored") && getenv(info.name))
			info.value = getenv(info.name);
		if (list) {
			json_array_append_new(list, json_pack("{so so ss ss}", "name",
							      tool_string(info.name), "value",
							      tool_string(info.value), "source",
							      info.source, "help", info.help));
			continue;
		}
		/* A stray variable's name is the user's own text. */
		tool_print(stdout, info.name);
		putchar('=');
		tool_print(stdout, info.value);
		printf(" (%s)\n    %s\n", info.source, info.help);
	}
}

static int describe(bool json, const char *trace)
{
	json_t *components = NULL, *settings = NULL, *devices = devices_list();
	bool caching;

	if (omh_init())
		return tool_fail(EXIT_FAILURE, "%s", omh_last_error());
	caching = omh_support() & OMH_SUPPORT_RELEASE;
	if (json) {
		components = json_array();
		settings = json_array();
	} else {
		printf("%s: %s\n\n", PACKAGE_STRING,
		       caching ? "releases are seen, so caches keep registrations"
			       : "releases are not seen, so caches register on every use");
	}
	list_components(components);
	if (!json)
		devices_print(devices);
	list_settings(settings, trace);
	if (json)
		tool_print_json(json_pack("{ss sb so so so so}", "version", PACKAGE_VERSION,
					  "caching", caching, "support",
					  support_names(omh_support()), "components", components,
					  "settings", settings, "devices", devices));
	omh_finalize();
	return EXIT_SUCCESS;
}

int omh_info_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "json", no_argument, NULL, 'j' },
						 { 0 } };
	const char *setting = getenv("OMH_TRACE");
	char *trace;
	bool json = false;
	int option, status;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option != 'j')
			return tool_bad_option(option, argv);
		json = true;
	}
	if (optind < argc)
		return tool_fail(EXIT_USAGE, "info takes no argument, but was given \"%s\"",
				 argv[optind]);
	/* Show OMH_TRACE, but do not write over the trace that it names. */
	trace = setting && *setting ? strdup(setting) : NULL;
	unsetenv("OMH_TRACE");
	status = describe(json, trace);
	free(trace);
	return status;
}
