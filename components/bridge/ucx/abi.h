/*
 * What the guard needs of UCX's registration cache, which is private to UCX. It has had two
 * layouts, read in each release from 1.13 to 1.22, and one build of ours serves both.
 */
#ifndef OMH_BRIDGE_UCX_ABI_H
#define OMH_BRIDGE_UCX_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UCX_OLDEST_MINOR 13
#define UCX_NEWEST_MINOR 22

typedef int8_t ucx_status;
#define UCX_OK ((ucx_status)0)
#define UCX_UNSUPPORTED ((ucx_status)-22)

#define UCX_EVENT_VM_UNMAPPED (1 << 17)

/* How ucs_rcache_region_t starts. */
struct ucx_region {
	uintptr_t start, end;
};

/* ucs_rcache_ops_t. Until 1.17 it has three: dump_region is the last, and 1.18 put merge before it.
 */
struct ucx_ops {
	ucx_status (*mem_reg)(void *context, void *rcache, void *arg, struct ucx_region *region,
			      uint16_t flags);
	void (*mem_dereg)(void *context, void *rcache, struct ucx_region *region);
	void (*others[2])(void *context, void *rcache, void *a, void *b, size_t c);
};

/* ucs_rcache_params_t from ucm_events on. ucs_rcache_t starts with a copy of the whole. */
struct ucx_params_tail {
	int events, priority;
	const struct ucx_ops *ops;
	void *context;
	int flags;
};

/* ucs_rcache_params_t up to there. The alignments are only in the old layout, that of 1.13 to 1.16.
 */
struct ucx_params {
	size_t region_size;
	size_t alignment, max_alignment;
};

/* The other layout has two ints and a pointer in their place, which no such pair could be. */
static inline bool ucx_is_old(const struct ucx_params *params)
{
	return params->alignment >= 16 && params->alignment <= params->max_alignment &&
	       params->max_alignment <= (size_t)1 << 30 &&
	       !(params->alignment & (params->alignment - 1)) &&
	       !(params->max_alignment & (params->max_alignment - 1));
}

static inline struct ucx_params_tail *ucx_tail_of(const struct ucx_params *params)
{
	return (void *)((uintptr_t)params +
			(ucx_is_old(params) ? sizeof(*params) : sizeof(params->region_size)));
}

/* After the parameters come a lock and the page table, which so starts within this many bytes. */
#define UCX_TABLE_REACH 160

typedef ucx_status ucx_create_fn(const struct ucx_params *params, const char *name, void *stats,
				 void **rcache);
typedef void ucx_destroy_fn(void *rcache);
/*
 * After the range come prot, arg and region_p in the old layout. The new has the alignment before
 * them. The last is no argument of any known version, and is passed on for a later one's sake.
 */
typedef ucx_status ucx_get_fn(void *rcache, void *addr, size_t length, void *a, void *b, void *c,
			      void *d, void *e);
typedef struct ucx_region *ucx_lookup_fn(const void *table, uintptr_t address);

#endif
