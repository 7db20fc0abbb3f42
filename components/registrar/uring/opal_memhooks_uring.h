/*
 * A registrar over io_uring fixed buffers, which pins pages as a network card does.
 *
 * Every call but close is thread-safe. Every int result is 0 or a negative errno, explained by
 * omh_last_error(). The child of a fork may go on with a handle, but not with its parent's keys.
 */
#ifndef OPAL_MEMHOOKS_URING_H
#define OPAL_MEMHOOKS_URING_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

struct omh_uring;

/* -EPERM or -ENOSYS where io_uring is denied. */
int omh_uring_open(struct omh_uring **uring);
/* Unpins whatever is still registered. Destroy the caches that use it first. */
void omh_uring_close(struct omh_uring *uring);
/* Takes writable memory: up to 16384 registrations, of up to 1 GiB each, or more where the kernel
 * allows it. Ignores the rights. */
const struct omh_registrar *omh_uring_registrar(struct omh_uring *uring);

/* Move all the bytes through the pages that key pinned, whatever is mapped at addr now.
 * offset is -1 for a stream or the file's own position. An early end of input gives -EPIPE. */
int omh_uring_write(struct omh_uring *uring, void *key, int fd, const void *addr, size_t length,
		    int64_t offset);
int omh_uring_read(struct omh_uring *uring, void *key, int fd, void *addr, size_t length,
		   int64_t offset);
/* Copies out what those pages hold. If that differs from the bytes at addr, key is stale. */
int omh_uring_peek(struct omh_uring *uring, void *key, const void *addr, size_t length, void *copy);

#ifdef __cplusplus
}
#endif

#endif
