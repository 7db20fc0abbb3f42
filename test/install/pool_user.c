/* Exits with 0 if a discard by the example backend ends the hits on a cached region. */
#include <dlfcn.h>
#include <errno.h>
#include <opal_memhooks/component.h>
#include <opal_memhooks_null.h>
#include <stdlib.h>
#include <sys/mman.h>

static int driver_is_idle;

/* Once the pool's driver does nothing, no other backend has a release to see. */
int madvise(void *addr, size_t length, int advice)
{
	int (*real)(void *, size_t, int) = dlsym(RTLD_NEXT, "madvise");

	return driver_is_idle ? 0 : real(addr, length, advice);
}

static int keeps_after_loss(struct omh_cache *cache, void *page, const struct omh_backend *backend)
{
	struct omh_ref *ref;

	omh_hook_lost(backend->component, "the test says so");
	return omh_cache_get(cache, page, 1, 0, &ref) || !omh_cache_lookup(cache, page, 1, 0, &ref);
}

int main(int argc, char **argv)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = omh_null_registrar() };
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *pool = dlopen(argv[argc - 1], RTLD_NOW);
	int (*discard)(void *, size_t) = dlsym(pool, "pool_discard");
	struct omh_cache *cache;
	struct omh_ref *ref;

	if (!discard || omh_init() || omh_cache_create(&attr, &cache) ||
	    omh_cache_get(cache, page, 1, 0, &ref) || omh_cache_lookup(cache, page, 1, 0, &ref))
		return 2;
	driver_is_idle = 1;
	if (getenv("LOSE"))
		return keeps_after_loss(cache, page, dlsym(pool, "omh_backend"));
	discard(page, 1);
	return omh_cache_lookup(cache, page, 1, 0, &ref) != -ENOENT;
}
