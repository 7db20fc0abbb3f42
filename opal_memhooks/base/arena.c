/* The arena and its pools. Any thread, but never a hook: it has a lock. */
#include "base/arena.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/os.h"
#include "private.h"

#define CHUNK_MIN ((size_t)64 << 10)
#define CHUNK_MAX ((size_t)4 << 20)
#define REFILL 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *next;
static size_t left, mapped, used, cap;
static struct omh_pool orphans[OMH_BLOCK_TYPES];

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & -unit;
}

/* Chunks double, so that an idle process stays small and a busy one gets huge pages. */
static bool grow(size_t size)
{
	const size_t room = cap > mapped ? omh_page_down(cap - mapped) : 0;
	size_t length = mapped < CHUNK_MIN ? CHUNK_MIN : mapped < CHUNK_MAX ? mapped : CHUNK_MAX;
	char *chunk;

	if (size > room)
		return false;
	if (length < size)
		length = omh_page_up(size);
	if (length > room)
		length = room;
	chunk = omh_os_map(length);
	if (!chunk)
		return false;
	mapped += length;
	next = chunk;
	left = length;
	return true;
}

void *omh_arena_take(size_t size)
{
	void *block = NULL;

	size = round_up(size, OMH_CACHE_LINE);
	pthread_mutex_lock(&lock);
	if (size && (size <= left || grow(size))) {
		block = next;
		next += size;
		left -= size;
		used += size;
	}
	pthread_mutex_unlock(&lock);
	return block;
}

int omh_arena_error(void)
{
	return omh_set_error(
		-ENOMEM, "out of internal memory: %zu bytes are in use, and OMH_ARENA_MAX is %zu",
		omh_arena_used(), cap);
}

void omh_arena_set_cap(size_t bytes)
{
	pthread_mutex_lock(&lock);
	cap = bytes;
	pthread_mutex_unlock(&lock);
}

size_t omh_arena_used(void)
{
	size_t bytes;

	pthread_mutex_lock(&lock);
	bytes = used;
	pthread_mutex_unlock(&lock);
	return bytes;
}

/* Another thread may have been halfway through any of it. */
void omh_arena_forked(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	left = mapped = used = 0;
	memset(orphans, 0, sizeof(orphans));
}

static void move_one(struct omh_pool *from, struct omh_pool *to)
{
	to->size = from->size;
	omh_pool_give(to, omh_pool_pop(from));
}

bool omh_pool_refill(struct omh_pool *pool)
{
	pthread_mutex_lock(&lock);
	while (orphans[pool->type].count && pool->count < REFILL)
		move_one(&orphans[pool->type], pool);
	pthread_mutex_unlock(&lock);
	return pool->count;
}

void omh_pool_close(struct omh_pool *pool)
{
	pthread_mutex_lock(&lock);
	while (pool->count)
		move_one(pool, &orphans[pool->type]);
	pthread_mutex_unlock(&lock);
}
