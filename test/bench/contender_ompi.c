/*
 * Open MPI's grdma cache with its default hooks, as a BTL creates it. Open MPI 5 installs no
 * internal headers, so the little that is needed, the same in 4.1 and 5.0, is declared here.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loops.h"

enum {
	OPAL_ERR_OUT_OF_RESOURCE = -2,
	RCACHE_ACCESS = 0x7, /* local write, remote read and remote write */
};

struct rcache {
	void *component;
	int (*get)(struct rcache *rcache, void *addr, size_t size, uint32_t flags, int32_t access,
		   void **registration);
	int (*put)(struct rcache *rcache, void *registration);
};

struct rcache_resources {
	const char *name;
	void *context;
	size_t registration_size;
	int (*reg)(void *context, void *base, size_t size, void *registration);
	int (*dereg)(void *context, void *registration);
};

struct opal_class {
	void *unused[7];
	size_t size;
};

extern const struct opal_class mca_rcache_base_registration_t_class;
extern const char opal_version_string[];
extern char opal_rcache_base_framework[];
extern int opal_leave_pinned;
extern bool opal_uses_threads;
int opal_init(int *argc, char ***argv);
int mca_base_framework_open(void *framework, int flags);
struct rcache *mca_rcache_base_module_create(const char *name, void *user,
					     struct rcache_resources *resources);

static struct rcache *cache;
static struct contender_options limits;
static size_t key_offset;
static _Atomic size_t regions, bytes;

INLINE void check(int error)
{
	if (error)
		errx(EXIT_FAILURE, "Open MPI gave error %d", error);
}

INLINE void *cache_get(char *buffer, size_t length)
{
	void *registration;

	check(cache->get(cache, buffer, length, 0, RCACHE_ACCESS, &registration));
	return registration;
}

INLINE void **key_of(void *registration)
{
	return (void **)((char *)registration + key_offset);
}

INLINE void *cache_key(void *ref)
{
	return *key_of(ref);
}

INLINE void cache_put(void *ref)
{
	cache->put(cache, ref);
}

static bool is_limited(void)
{
	return limits.max_regions != SIZE_MAX || limits.max_bytes != SIZE_MAX;
}

/* grdma has no limits of its own: it evicts when its BTL refuses, and has nothing to evict for a
 * first region, which is therefore let through. */
static int reg(void *context, void *base, size_t size, void *registration)
{
	if (is_limited()) {
		if (regions && (regions >= limits.max_regions || bytes + size > limits.max_bytes))
			return OPAL_ERR_OUT_OF_RESOURCE;
		regions++;
		bytes += size;
	}
	return limits.registrar->reg(context, base, size, ACCESS, key_of(registration));
}

static int dereg(void *context, void *registration)
{
	if (is_limited()) {
		regions--;
		bytes -= (size_t)cache_key(registration);
	}
	limits.registrar->dereg(context, cache_key(registration));
	return 0;
}

static const char *cache_open(const struct contender_options *options)
{
	static char name[32];
	struct rcache_resources resources = {
		.name = "bench",
		.context = options->registrar->context,
		.registration_size = mca_rcache_base_registration_t_class.size + sizeof(void *),
		.reg = reg,
		.dereg = dereg,
	};

	snprintf(name, sizeof(name), "Open MPI %.3s", opal_version_string);
	if (strncmp(opal_version_string, "4.1.", 4) != 0 &&
	    strncmp(opal_version_string, "5.0.", 4) != 0)
		errx(EXIT_SKIP, "%s is neither 4.1 nor 5.0, whose layouts are known", name);
	limits = *options;
	key_offset = mca_rcache_base_registration_t_class.size;
	opal_uses_threads = options->threads;
	check(opal_init(NULL, NULL));
	opal_leave_pinned = 1;
	check(mca_base_framework_open(opal_rcache_base_framework, 0));
	cache = mca_rcache_base_module_create("grdma", NULL, &resources);
	if (!cache)
		errx(EXIT_SKIP, "%s has no grdma cache, or no memory hooks for it", name);
	return name;
}

const struct contender contender = { .open = cache_open, .loops = &loops };
