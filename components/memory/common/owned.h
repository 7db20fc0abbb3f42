/*
 * The memory whose release a symbol is sure to see, because a symbol saw it allocated. Nothing else
 * is cached on the word of interpose or ptmalloc: not thread stacks, not loaded libraries, not
 * pages of small blocks. Forgetting is always safe. Hook context.
 */
#ifndef OMH_OWNED_H
#define OMH_OWNED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* The bytes of one allocation, a page or longer. Past the map's limits it does nothing. */
void omh_owned_add(uintptr_t start, size_t length);
/* Before its release is reported. Returns whether any of it was owned. */
bool omh_owned_remove(uintptr_t start, size_t length);
/* Whether each page of the range holds part of an owned allocation. */
bool omh_owned_covers(uintptr_t start, size_t length);

#pragma GCC visibility pop

#endif
