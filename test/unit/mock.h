/*
 * A registrar that remembers which pages it was given. Each page of a pool has a version, which a
 * release raises, so a registration with an old version is a stale one.
 */
#ifndef MOCK_H
#define MOCK_H

#include <check.h>
#include <errno.h>
#include <opal_memhooks.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define POOL_PAGES 4096
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

struct key {
	_Atomic bool registered;
	char *start;
	size_t length;
	unsigned access;
	unsigned versions[]; /* if it is in the pool */
};

extern struct mock {
	_Atomic long regs, deregs, bytes, peak_bytes, total_bytes;
	int (*before_reg)(void *addr, size_t length); /* non-zero fails the registration */
	void (*after_reg)(void), (*on_dereg)(void);
} mock;

extern const struct omh_registrar mock_registrar;
extern struct omh_cache *cache;

/* The fixture: a pool, omh_init and a cache; then an end with nothing left registered. */
void mock_setup(void);
void mock_teardown(void);
/* These fill in the size and the registrar. reopen replaces the fixture's cache. */
struct omh_cache *open_cache(struct omh_cache_attr attr, struct omh_registrar registrar);
void reopen(struct omh_cache_attr attr, struct omh_registrar registrar);
/* mock_registrar, with OMH_REGISTRAR_DEREG_ANYWHERE. */
struct omh_registrar consenting(void);
struct omh_cache *new_cache(size_t max_regions, size_t max_bytes);
void set_limits(size_t max_regions, size_t max_bytes);

char *page(size_t index);
char *map_pages(size_t count, int protection);
unsigned version_of(size_t index);
/* Raises the versions, which must happen inside a bracket; release is the bracket too. */
void replace_pages(size_t first, size_t count);
void release(size_t first, size_t count);

/* These abort unless the registration covers the pages, is registered, and is fresh. */
struct omh_ref *get(size_t first, size_t count, unsigned access);
void put(struct omh_ref *ref);
/* A get and a put. True for a hit, as long as no other thread registers. */
bool hits(size_t first, size_t count, unsigned access);
bool hits_at(const void *addr, size_t length);

struct omh_cache_stats stats(void);
struct omh_totals totals(void);
long registered(void);
unsigned next_random(unsigned *seed);
/* Runs fn in a thread of its own, to its end. */
void in_thread(void *(*fn)(void *), void *arg);
/* From now on a miss does not make its thread a user of the region, as it does in a lone thread. */
void have_two_threads_hit(void);
/* What fn writes to stderr. */
const char *stderr_of(void (*fn)(void));

/* Check's assertions take a lock and write to a pipe, which would hide races. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))
_Noreturn void require_failed(const char *file, int line, const char *condition);

#define assert_error(call, error, words)                                                           \
	do {                                                                                       \
		ck_assert_int_eq((call), -(error));                                                \
		ck_assert_msg(strstr(omh_last_error(), (words)), "%s", omh_last_error());          \
	} while (0)

TCase *add_case(Suite *suite, const char *name, bool with_cache);
/* Every test program defines this. */
void add_tests(Suite *suite);

#endif
