/* An allocator that is not glibc's. It never reuses a byte. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 16

static _Alignas(ALIGNMENT) char pool[1 << 30];
static atomic_size_t used;

void *malloc(size_t size)
{
	return pool + atomic_fetch_add(&used, (size / ALIGNMENT + 1) * ALIGNMENT);
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
	return old ? memmove(malloc(size), old, size) : malloc(size);
}

void free(void *block)
{
	(void)block;
}
