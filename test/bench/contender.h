/*
 * One registration cache under test. Each is a module that a worker process loads after the
 * cache's own shared library, so no two sets of hooks meet. Any failure ends the worker.
 */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include <opal_memhooks.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	EXIT_SKIP = 77,
	ACCESS = OMH_ACCESS_LOCAL_WRITE | OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ,
};

struct contender_options {
	const struct omh_registrar *registrar; /* its key is the number of bytes registered */
	size_t max_regions, max_bytes;	       /* SIZE_MAX: no limit */
	bool threads;			       /* without it, a peer may leave out its locks */
};

/* Each loop runs over count buffers of one length. */
struct contender_loops {
	void (*get_put)(char *const *buffers, size_t count, size_t length);
	/* Also reads the keys, and gives their sum. */
	size_t (*get_key_put)(char *const *buffers, size_t count, size_t length);
	void (*get)(char *const *buffers, size_t count, size_t length, void **refs);
	void (*put)(void *const *refs, size_t count);
	/* Puts each reference, and gets another in its place. */
	void (*put_get)(char *const *buffers, size_t count, size_t length, void **refs);
};

struct contender {
	/* Gives the cache's name and version. */
	const char *(*open)(const struct contender_options *options);
	/* Optional, and instead of open: sets up the hooks and no cache. */
	const char *(*open_hooks)(void);
	const struct contender_loops *loops;
	/* Optional: what the cache itself has counted. */
	void (*read_counts)(uint64_t *gets, uint64_t *barriers);
	bool keeps_nothing;
};

extern const struct contender contender;

#endif
