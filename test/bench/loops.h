/*
 * The timed loops, compiled into each contender around its own three functions, so that every
 * cache is called straight through the PLT, as a transport would call it.
 */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include "contender.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void *cache_get(char *buffer, size_t length);
INLINE void *cache_key(void *ref);
INLINE void cache_put(void *ref);

static void loop_get_put(char *const *buffers, size_t count, size_t length)
{
	for (size_t i = 0; i < count; i++)
		cache_put(cache_get(buffers[i], length));
}

static size_t loop_get_key_put(char *const *buffers, size_t count, size_t length)
{
	size_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		void *ref = cache_get(buffers[i], length);

		sum += (size_t)cache_key(ref);
		cache_put(ref);
	}
	return sum;
}

static void loop_get(char *const *buffers, size_t count, size_t length, void **refs)
{
	for (size_t i = 0; i < count; i++)
		refs[i] = cache_get(buffers[i], length);
}

static void loop_put(void *const *refs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cache_put(refs[i]);
}

static void loop_put_get(char *const *buffers, size_t count, size_t length, void **refs)
{
	for (size_t i = 0; i < count; i++) {
		cache_put(refs[i]);
		refs[i] = cache_get(buffers[i], length);
	}
}

static const struct contender_loops loops = {
	.get_put = loop_get_put,
	.get_key_put = loop_get_key_put,
	.get = loop_get,
	.put = loop_put,
	.put_get = loop_put_get,
};

#endif
