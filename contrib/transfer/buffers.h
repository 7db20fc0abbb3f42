/* A pool of buffers that are freed, resized and reused as an application's are. */
#ifndef TRANSFER_BUFFERS_H
#define TRANSFER_BUFFERS_H

#include <stddef.h>
#include <stdint.h>

/* The power of two that a length falls in. Buffers serve lengths of one power. */
static inline int power_of(size_t length)
{
	return 63 - __builtin_clzll(length);
}

/* In place of a random number: always the same buffer, resized only if it is too small. */
#define BUFFER_KEEP 8

/* At least length bytes, valid until the next call. The random number chooses their fate. */
char *buffer_take(size_t length, uint64_t random);
void buffers_free(void);

#endif
