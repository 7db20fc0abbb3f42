/* omh info: the components and the settings, as omh_init finds them in this environment. */
#include "config.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/doctor/devices.h"
#include "contrib/omh/tool.h"
#include "opal_memhooks.h"
#include "probe.h"

static const char usage[] =
	"Usage: omh info [--json]\n\n"
	"Says whether registrations are cached here, and what keeps them fresh. Lists the memory\n"
	"components, why each is on or off, every setting, and any other OMH_* variable, which is\n"
	"ignored.\n\n"
	"  --json  print one JSON document\n";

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

static bool is_unlimited(const char *value)
{
	char largest[24];

	snprintf(largest, sizeof(largest), "%zu", SIZE_MAX);
	return !strcmp(value, largest);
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
		const char *stray = strcmp(info.source, "ignored") ? NULL : getenv(info.name);

		if (stray)
			info.value = stray;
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
		tool_print(stdout, !stray && is_unlimited(info.value) ? "unlimited" : info.value);
		printf(" (%s)\n    %s\n", info.source, info.help);
	}
}

static void print_headline(int kept, const struct omh_totals *totals)
{
	fputs(PACKAGE_STRING ": ", stdout);
	if (kept < 0)
		printf("caches do not work: %s", omh_last_error());
	else if (kept)
		fputs("releases are seen, so caches keep registrations", stdout);
	else if (omh_support() & OMH_SUPPORT_RELEASE)
		fputs("releases are seen, but OMH_MAX_BYTES holds no page, so caches register on "
		      "every use (its default follows ulimit -l)",
		      stdout);
	else
		fputs("releases are not seen, so caches register on every use", stdout);
	printf("\nLevel: %s: ", totals->level_name);
	tool_print(stdout, totals->level_cause);
	puts("\n");
}

static int describe(bool json, const char *trace)
{
	json_t *components = NULL, *settings = NULL, *devices = devices_list();
	struct omh_totals totals = { .size = sizeof(totals) };
	int kept;

	if (omh_init())
		return tool_fail(EXIT_FAILURE, "%s", omh_last_error());
	kept = probe_cache();
	omh_read_totals(&totals);
	if (json) {
		components = json_array();
		settings = json_array();
	} else {
		print_headline(kept, &totals);
	}
	list_components(components);
	if (!json)
		devices_print(devices);
	list_settings(settings, trace);
	if (json)
		tool_print_json(json_pack("{ss sb ss so so so so so}", "version", PACKAGE_VERSION,
					  "caching", kept > 0, "level", totals.level_name,
					  "level_cause", tool_string(totals.level_cause), "support",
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
