/* A model of libmalloc and dyld below the darwin component, and a recorder in place of the core. */
#ifndef MODEL_H
#define MODEL_H

#include <check.h>

#include "components/memory/darwin/darwin.h"

/* Further arguments, which the model's zones insist on. */
enum {
	ALIGN = 64,
	OPTIONS = 3,
	TYPE = 0x7e57,
	NANO_LIMIT = 256
};

/* A read-only table that ends where that version's ends, at an inaccessible page. With a helper,
 * it passes large blocks on through the helper's table, as the nano zone does. Not registered. */
malloc_zone_t *model_zone(unsigned version, malloc_zone_t *helper);
/* Runs assignments to a zone's table. */
#define MODEL_EDIT(zone, ...)                                                                      \
	do {                                                                                       \
		omh_darwin_unprotect(zone, 1);                                                     \
		__VA_ARGS__;                                                                       \
		omh_darwin_protect(zone, 1, PROT_READ);                                            \
	} while (0)
void model_free(void *block);
/* Where the kernel or a zone takes pages away: counts the release, and whether it was bracketed. */
void model_release(uintptr_t start, size_t length);

extern struct model {
	bool no_interposing, no_unprotecting, foreign_allocator;
	const char *lost;
	uintptr_t stack;
} model;

extern _Thread_local struct record {
	struct events {
		unsigned count, flags; /* the rest is the last one's */
		uintptr_t start;
		size_t length;
	} pages, frees, allocations;
	unsigned brackets, releases, unbracketed, destroyed;
} record;

/* What dyld would bind the host to. */
#define HOOKED(name) interposed_##name
extern int (*model_interposed_munmap)(void *start, size_t length);

/* Registers the default zone and opens the component. */
void open_with(malloc_zone_t *zone);
void add_call_tests(TCase *tests);

#endif
