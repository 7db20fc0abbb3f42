/*
 * Page-aligned communication buffers between inaccessible guards, optionally on a chosen NUMA node.
 *
 * Every call is thread-safe and works without omh_init. Every result is 0 or a negative errno,
 * explained by omh_last_error(). Structs are size-tagged, as in opal_memhooks.h.
 */
#ifndef OPAL_MEMHOOKS_GUARD_H
#define OPAL_MEMHOOKS_GUARD_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fills the rest of a buffer's last page, as int32_t. It reads as NaN in float and double. */
#define OMH_GUARD_POISON (-100)

enum {
	OMH_GUARD_ON_NODE = 1u << 0, /* bind to the node in the attributes */
};
struct omh_guard_attr {
	size_t size;	    /* sizeof(struct omh_guard_attr) */
	size_t guard_size;  /* on each side, rounded up to pages; 0: one page */
	const char *device; /* bind to the node nearest this one, such as "mlx5_0"; or NULL */
	unsigned flags;
	unsigned node; /* the operating system's number for it */
};

/* Zeroed memory. attr may be NULL. An unknown node or device gives -ENODEV. */
int omh_guard_alloc(size_t length, const struct omh_guard_attr *attr, void **buffer);
/* -EBADMSG if the poison is damaged. */
int omh_guard_check(const void *buffer);
/* Invalidates the buffer in every cache and frees it, even when the check gives -EBADMSG.
 * NULL is ignored. Any other pointer that is not a live buffer gives -EINVAL, and is not read. */
int omh_guard_free(void *buffer);

struct omh_guard_info {
	size_t size; /* set by the caller */
	size_t length, guard_size;
	int guarded; /* 0 if the guards could not be protected */
	int node;    /* the node chosen, or -1 */
};
int omh_guard_read_info(const void *buffer, struct omh_guard_info *info);

#ifdef __cplusplus
}
#endif

#endif
