/*
 * The struct ibv_mr that a caller gets for a cached registration. Several callers share the keys,
 * but each must find its own address and length.
 */
#ifndef OMH_VERBS_PROXY_H
#define OMH_VERBS_PROXY_H

#include <infiniband/verbs.h>

#include "opal_memhooks.h"

struct proxy {
	struct ibv_mr mr;
	/* Providers keep private fields after a region. One that looks finds an ordinary region. */
	uint64_t zeros[6];
	struct omh_cache *cache;
	struct omh_ref *ref;
	struct ibv_mr *own; /* in place of those two, after ibv_rereg_mr */
	unsigned access;
	_Atomic uint32_t next_free;
};

/* None takes a lock, so all are safe with threads and across fork. NULL if all are in use. */
struct proxy *verbs_proxy_take(void);
void verbs_proxy_give_back(struct proxy *proxy);
/* NULL for a real region. It judges by the address, and so reads nothing past a real one. */
struct proxy *verbs_proxy_of(struct ibv_mr *mr);

#endif
