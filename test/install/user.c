/* The least that a user's program does. */
#include <opal_memhooks.h>
#include <opal_memhooks_null.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = omh_null_registrar() };
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	struct omh_cache *cache;
	struct omh_ref *ref;

	if (omh_init() || omh_cache_create(&attr, &cache) ||
	    omh_cache_get(cache, page, 1, 0, &ref)) {
		fprintf(stderr, "%s\n", omh_last_error());
		return 1;
	}
	omh_cache_put(cache, ref);
	munmap(page, 1);
	return omh_cache_read_stats(cache, &stats) || stats.invalidations != 1 ||
	       omh_version() != OMH_VERSION || omh_cache_destroy(cache) || omh_finalize();
}
