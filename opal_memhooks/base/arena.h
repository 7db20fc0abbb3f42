/*
 * All internal memory. A block is never unmapped and never changes its type, so a hook or a hit
 * may follow a pointer that has gone out of date and check what it finds afterwards.
 */
#ifndef OMH_ARENA_H
#define OMH_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#define OMH_CACHE_LINE 64

/* Zeroed and aligned to a cache line, for good. NULL past the cap. Not for hook context. */
void *omh_arena_take(size_t size);
/* -ENOMEM, with the sentence. */
int omh_arena_error(void);
void omh_arena_set_cap(size_t bytes);
size_t omh_arena_used(void);
void omh_arena_forked(void);

/* Spare blocks of one type, under their owner's lock. Only a block's last word is overwritten. */
enum omh_block_type {
	OMH_BLOCK_REGION,
	OMH_BLOCK_NODE,
	OMH_BLOCK_TYPES,
};
struct omh_pool {
	enum omh_block_type type;
	size_t size, count;
	void *spare;
};

static inline void **omh_pool_link(const struct omh_pool *pool, void *block)
{
	return (void **)((char *)block + pool->size) - 1;
}

static inline void omh_pool_give(struct omh_pool *pool, void *block)
{
	*omh_pool_link(pool, block) = pool->spare;
	pool->spare = block;
	pool->count++;
}

static inline void *omh_pool_pop(struct omh_pool *pool)
{
	void *const block = pool->spare;

	pool->spare = *omh_pool_link(pool, block);
	pool->count--;
	return block;
}

bool omh_pool_refill(struct omh_pool *pool);
/* A spare block as it was left, from this pool or a closed one, or NULL. */
static inline void *omh_pool_take(struct omh_pool *pool)
{
	return pool->count || omh_pool_refill(pool) ? omh_pool_pop(pool) : NULL;
}

/* Leaves the spare blocks to other pools. */
void omh_pool_close(struct omh_pool *pool);

#endif
