/* A cache over pinned pages, for Check tests. Without io_uring only invalidation is asserted. */
#ifndef ROUTES_PINNED_CACHE_H
#define ROUTES_PINNED_CACHE_H

#include <check.h>

#include "contrib/routes/fixture.h"

extern struct omh_cache *cache;

/* With real pins if possible, or else with a mock registrar that accepts any memory. */
void open_cache(bool pinned);
void close_cache(void);
bool is_active(const char *component);

/* Anonymous and private, between two inaccessible pages so that it merges with nothing. */
char *map_pages(size_t count);
/* A release that only userfaultfd can see, once fixture_generate_code has been called. */
void unmap_unseen(void *start, size_t length);
void drop_unseen(void *start, size_t length);

/* Gets and puts the range, and fails if its registration shows other bytes than it holds. */
void use(void *start, size_t length);
bool is_cached(const void *start, size_t length);

/* Runs the suite, or gives 77 if the library cannot cache in this environment. */
int run_suite(Suite *suite);

#endif
