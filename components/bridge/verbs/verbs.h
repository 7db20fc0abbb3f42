/* The cache beneath verbs, as the preload's doors see it. Any thread may call it. */
#ifndef OMH_BRIDGE_VERBS_H
#define OMH_BRIDGE_VERBS_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#include "components/bridge/job/export.h"
#include "components/bridge/job/report.h"

typedef struct ibv_mr *verbs_reg_fn(struct ibv_pd *pd, void *addr, size_t length, int access);
typedef struct ibv_mr *verbs_iova_fn(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				     int access);
typedef struct ibv_mr *verbs_iova2_fn(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				      unsigned access);

/* The functions behind the doors. Two are NULL in an old libibverbs, where nobody calls them. */
struct verbs_next {
	verbs_reg_fn *reg_mr;
	verbs_iova_fn *reg_mr_iova;
	verbs_iova2_fn *reg_mr_iova2;
	int (*dereg_mr)(struct ibv_mr *mr);
};

struct verbs_request {
	struct ibv_pd *pd;
	void *addr;
	size_t length;
	uint64_t iova;
	unsigned access;
	enum omh_runtime runtime;
};

struct verbs_cache {
	/* Only a domain that was added is cached. */
	void (*add_domain)(struct ibv_pd *pd);
	/* Before either goes. */
	void (*close_domain)(const struct ibv_pd *pd);
	void (*close_device)(const struct ibv_context *context);

	/* A proxy, or NULL if the request is to be passed on. */
	struct ibv_mr *(*reg)(const struct verbs_request *request);
	/* After verbs ran out: unpins what is idle. False if there is no cache. */
	bool (*make_room)(void);

	bool (*is_proxy)(const struct ibv_mr *mr);
	/* ibv_dereg_mr and ibv_rereg_mr, for a proxy. */
	int (*dereg)(struct ibv_mr *mr);
	int (*rereg)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		     int access);
};

/* NULL unless the cache is asked for, by OMH_VERBS_CACHE or by the preload's name. */
OMH_BRIDGE_EXPORT const struct verbs_cache *omh_bridge_verbs_cache(const struct verbs_next *next,
								   bool is_named);

#endif
