/* Shared by the patcher's tests, which are also built for other C libraries and so lack Check. */
#ifndef HARNESS_H
#define HARNESS_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal_memhooks.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE ((size_t)getpagesize())
#define TIME_LIMIT 300

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

static inline void require(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "FAIL: %s:%d: %s (errno %d)\n", file, line, text, errno);
	abort();
}

static inline char *map(size_t length)
{
	char *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(pages != MAP_FAILED);
	return pages;
}

/* Counts in its context, and pins nothing. */
static inline int count_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)addr;
	(void)access;
	++*(size_t *)context;
	*key = (void *)length;
	return 0;
}

static inline void ignore_dereg(void *context, void *key)
{
	(void)context;
	(void)key;
}

static inline struct omh_cache *make_cache(void)
{
	static size_t count;
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = count_reg,
						 .dereg = ignore_dereg,
						 .context = &count };
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &registrar };
	struct omh_cache *cache;

	REQUIRE(!omh_cache_create(&attr, &cache));
	return cache;
}

static inline bool is_cached(struct omh_cache *cache, uintptr_t address)
{
	struct omh_ref *ref;

	if (omh_cache_lookup(cache, (void *)address, 1, 0, &ref))
		return false;
	omh_cache_put(cache, ref);
	return true;
}

/* Registers the page, and tells whether it was kept. */
static inline bool remember(struct omh_cache *cache, uintptr_t address)
{
	struct omh_ref *ref;

	REQUIRE(!omh_cache_get(cache, (void *)address, 1, 0, &ref));
	omh_cache_put(cache, ref);
	return is_cached(cache, address);
}

/* Without a subscriber the stubs take another path. */
static inline void ignore_event(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr;
	(void)length;
	(void)flags;
	(void)arg;
}

#endif
