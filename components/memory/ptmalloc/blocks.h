/* One call of the malloc family, with its events. Both ways in, symbols and hooks, end here. */
#ifndef OMH_BLOCKS_H
#define OMH_BLOCKS_H

#include "components/memory/interpose/interpose.h"

/* The component's table while it is open, and otherwise NULL. */
extern const struct omh_memory_component *_Atomic omh_ptmalloc_when_open;
/* For the self-test: the last block of a page or more that this thread was seen to free. */
extern OMH_TLS void *omh_ptmalloc_last_freed;

/* glibc's size word, flags and all: never below the usable size. */
static inline size_t omh_block_header(const void *block)
{
	return ((const size_t *)block)[-1];
}

/* Around a call that allocates: omh_block_leave(outer, block or NULL, size) returns the block. */
enum omh_context omh_block_enter(void);
void *omh_block_leave(enum omh_context outer, void *block, size_t size);

void omh_block_free(void (*inner)(void *), void *block);
void *omh_block_realloc(void *(*inner)(void *, size_t), void *block, size_t size);

/* symbols.c: whether the next malloc is glibc's own. */
bool omh_symbols_front_glibc(void);
/* Whether small blocks need their events. Only in front of glibc. */
void omh_symbols_watch_small(bool watch);

/* hooks.c: whether this glibc has hooks that can be used. Not from a hook. */
bool omh_hooks_prepare(void);
/* Before that, and with no lock held: it takes the loader's. */
void omh_hooks_find(void);
/* Does nothing unless they are prepared, or the second time. They are never taken out. */
void omh_hooks_install(void);

#endif
