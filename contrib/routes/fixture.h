/* What the rows of the table share. */
#ifndef ROUTES_FIXTURE_H
#define ROUTES_FIXTURE_H

#include "routes.h"

size_t fixture_page(void);
/* The size of a buffer. */
size_t fixture_unit(void);

/* Puts a buffer of that length at the first page boundary from start. */
void fixture_place(struct route_fixture *fixture, void *start, size_t length);
/* Maps three units at base, the middle one being the buffer. As a route's prepare. */
const char *fixture_map(struct route_fixture *fixture, int flags, int fd);
const char *fixture_map_private(struct route_fixture *fixture);
/* The same of a new file, which is left open. Extending gives that its full size again. */
const char *fixture_map_file(struct route_fixture *fixture, int flags);
bool fixture_extend_file(struct route_fixture *fixture);

/* Only what is owned is unmapped at the end, for another thread may have taken the rest. */
void fixture_own(struct route_fixture *fixture, void *start, size_t length);
void fixture_disown(struct route_fixture *fixture, const void *start, size_t length);
/* Maps and owns the range if it is vacant. */
bool fixture_map_vacant(struct route_fixture *fixture, char *start, size_t length);
/* Whether the block, which the caller owns, contains the buffer. */
bool fixture_is_within(const struct route_fixture *fixture, const void *block, size_t size);
/* Lets the fixture's thread exit, and waits for it. Gives pthread_join's result. */
int fixture_join(struct route_fixture *fixture);

/* A system call that never enters libc, with libc's way of failing. */
long fixture_inline_call(long number, long a, long b, long c, long d, long e, long f);
/* NULL, or why there can be none. It lowers the level of a library that is open. */
const char *fixture_generate_code(void);
/* The same call from that code, where no hook sees it. Without any, it is the inline call. */
long fixture_generated_call(long number, long a, long b, long c, long d, long e, long f);

#endif
