/* This library, through its public interface. */
#include <err.h>
#include <stdlib.h>

#include "loops.h"

static struct omh_cache *cache;

INLINE void check(int error)
{
	if (error)
		errx(EXIT_FAILURE, "%s", omh_last_error());
}

INLINE void *cache_get(char *buffer, size_t length)
{
	struct omh_ref *ref;

	check(omh_cache_get(cache, buffer, length, ACCESS, &ref));
	return ref;
}

INLINE void *cache_key(void *ref)
{
	return omh_ref_key(ref);
}

INLINE void cache_put(void *ref)
{
	omh_cache_put(cache, ref);
}

static const char *open_hooks(void)
{
	check(omh_init());
	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		errx(EXIT_SKIP, "no memory component sees releases here, so nothing is cached");
	return "opal_memhooks";
}

static const char *cache_open(const struct contender_options *options)
{
	const struct omh_cache_attr attr = {
		.size = sizeof(attr),
		.registrar = options->registrar,
		.max_regions = options->max_regions,
		.max_bytes = options->max_bytes,
	};
	struct omh_totals totals = { .size = sizeof(totals) };
	const char *name = open_hooks();

	check(omh_cache_create(&attr, &cache));
	check(omh_read_totals(&totals));
	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		errx(EXIT_SKIP, "nothing is cached here: %s", totals.level_cause);
	return totals.level == OMH_LEVEL_GUARDED ? "opal_memhooks guarded" : name;
}

static void read_counts(uint64_t *gets, uint64_t *barriers)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	struct omh_totals totals = { .size = sizeof(totals) };

	check(omh_cache_read_stats(cache, &stats));
	check(omh_read_totals(&totals));
	*gets = stats.hits + stats.misses;
	*barriers = totals.barriers;
}

const struct contender contender = {
	.open = cache_open,
	.open_hooks = open_hooks,
	.loops = &loops,
	.read_counts = read_counts,
};
