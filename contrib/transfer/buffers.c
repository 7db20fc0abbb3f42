/* omh-transfer's pool of buffers, whose releases are what a cache must notice. */
#include <stdlib.h>
#include <sys/mman.h>

#include "buffers.h"
#include "job.h"

enum {
	WAYS = 4,      /* buffers for each power of two: three from malloc and one from mmap */
	LIFETIME = 64, /* the mean uses of a buffer */
};

struct buffer {
	char *data;
	size_t capacity;
	bool mapped;
};

static struct buffer pool[64][WAYS];

static void release(struct buffer *buffer)
{
	if (buffer->mapped)
		munmap(buffer->data, buffer->capacity);
	else
		free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

static void resize(struct buffer *buffer, size_t capacity, bool mapped)
{
	if (mapped) {
		release(buffer);
		buffer->data = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	} else {
		buffer->data = realloc(buffer->data, capacity);
	}
	job_require_system(buffer->data && buffer->data != MAP_FAILED, "allocate a buffer");
	buffer->capacity = capacity;
	buffer->mapped = mapped;
}

char *buffer_take(size_t length, uint64_t random)
{
	/* Large buffers are rare, so they are fewer, and live for fewer uses. */
	bool large = length >= 256 << 10;
	size_t way = large ? 0 : random % WAYS;
	uint64_t fate = random / WAYS % (large ? LIFETIME / 8 : LIFETIME);
	struct buffer *buffer = &pool[power_of(length)][way];

	if (fate == 0)
		release(buffer);
	if (fate == 1 || buffer->capacity < length)
		resize(buffer, length + length / 2, way == WAYS - 1);
	return buffer->data;
}

void buffers_free(void)
{
	for (size_t power = 0; power < sizeof(pool) / sizeof(*pool); power++)
		for (size_t way = 0; way < WAYS; way++)
			release(&pool[power][way]);
}
