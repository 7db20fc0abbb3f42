/* An allocator that unmaps each block by a system call of its own. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "raw.h"

#define HEADER 64

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void free(void *block);

static size_t *length_of(void *block)
{
	return (size_t *)((char *)block - HEADER);
}

void *calloc(size_t count, size_t size)
{
	char *pages = mmap(NULL, count * size + HEADER, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	*length_of(pages + HEADER) = count * size;
	return pages + HEADER;
}

void *malloc(size_t size)
{
	return calloc(1, size);
}

void free(void *block)
{
	if (block)
		raw(SYS_munmap, (long)length_of(block), (long)*length_of(block) + HEADER, 0);
}

void *realloc(void *block, size_t size)
{
	void *moved = malloc(size);

	if (moved && block) {
		memcpy(moved, block, size < *length_of(block) ? size : *length_of(block));
		free(block);
	}
	return moved;
}

int unmap(void *start, size_t length);
int unmap(void *start, size_t length)
{
	return (int)raw(SYS_munmap, (long)start, (long)length, 0);
}
