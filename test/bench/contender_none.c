/* No cache and no hooks: what the harness and the kernel cost by themselves. */
#include "loops.h"

INLINE void *cache_get(char *buffer, size_t length)
{
	__asm__ volatile("" : : "r"(buffer));
	return (void *)length;
}

INLINE void *cache_key(void *ref)
{
	return ref;
}

INLINE void cache_put(void *ref)
{
	__asm__ volatile("" : : "r"(ref));
}

static const char *none_open(const struct contender_options *options)
{
	(void)options;
	return "Harness alone";
}

const struct contender contender = { .open = none_open, .loops = &loops, .keeps_nothing = true };
