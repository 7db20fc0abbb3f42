/* The functions that the preload stands in front of, in the libibverbs that the process loaded. */
#ifndef OMH_VERBS_NEXT_H
#define OMH_VERBS_NEXT_H

#include <infiniband/verbs.h>

struct verbs_next {
	int (*close_device)(struct ibv_context *context);
	int (*dealloc_pd)(struct ibv_pd *pd);
	int (*dereg_mr)(struct ibv_mr *mr);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access);
	int (*rereg_mr)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
			int access);
	/* These are NULL in releases too old to have them, where nobody can call ours either. */
	struct ibv_mr *(*reg_mr_iova)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				      int access);
	struct ibv_mr *(*reg_mr_iova2)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				       unsigned access);
	void (*unimport_pd)(struct ibv_pd *pd);
};
/* Only for a caller that has a verbs object, which shows that the library is loaded. */
const struct verbs_next *verbs_next(void);

/* A real registration, or NULL and errno. */
struct ibv_mr *verbs_next_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				   unsigned access);

#endif
