/* Finds a runtime in the process, and starts the library for it. See bridge.h. */
#include "bridge.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "loaded.h"
#include "private.h"

void *omh_bridge_symbol(const char *stem, const char *name)
{
	char path[PATH_MAX];
	void *library, *symbol;

	library = omh_loaded_path(stem, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!library) {
		omh_set_error(-ENOENT, "%s.so is not loaded (link or load it first)", stem);
		return NULL;
	}
	symbol = dlsym(library, name);
	if (!symbol) {
		dlclose(library);
		omh_set_error(-ENOENT, "%s has no %s (use a version in opal_memhooks_bridges(7))",
			      path, name);
	}
	return symbol;
}

static bool has_component(void)
{
	struct omh_component_info info = { .size = sizeof(info) };

	for (size_t i = 0; omh_component_read(i, &info) == 0; i++)
		if (info.active)
			return true;
	return false;
}

int omh_bridge_init(void)
{
	struct omh_settings settings;
	int error = omh_settings_copy(&settings);

	/* omh_init would warn that nothing is cached, which is not true of a stock runtime. */
	if (!error && settings.memory &&
	    (strcasecmp(settings.memory, "none") == 0 || strcasecmp(settings.memory, "off") == 0))
		return omh_set_error(-ENOTSUP, "OMH_MEMORY turns our hooks off (unset it)");
	error = omh_init();
	if (error || has_component())
		return error;
	omh_finalize();
	return omh_set_error(-ENOTSUP, "no memory component is on (omh info says why)");
}

bool omh_bridge_has_preload(void)
{
	return omh_rank_report;
}

void omh_bridge_print(const char *bridge, uint64_t events, const struct omh_counts *counts)
{
	struct omh_settings settings;
	char rest[64] = "";

	omh_settings_copy(&settings);
	if (!settings.report)
		return;
	if (counts)
		snprintf(rest, sizeof(rest), " hits=%" PRIu64 " misses=%" PRIu64, counts->hits,
			 counts->misses);
	fprintf(stderr, "opal_memhooks: bridge=%s pid=%ld events=%" PRIu64 "%s\n", bridge,
		(long)getpid(), events, rest);
}

void omh_bridge_print_cache(const char *bridge, const struct omh_cache *cache)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };

	if (omh_cache_read_stats(cache, &stats) == 0)
		omh_bridge_print(
			bridge, stats.invalidations,
			&(struct omh_counts){ .hits = stats.hits, .misses = stats.misses });
}
