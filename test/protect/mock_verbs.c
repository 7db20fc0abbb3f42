/*
 * A libibverbs with no device, so that make check can run what check-softroce-verbs-cache runs on
 * the real one. Its ways to register call each other as in rdma-core 32 and later, or with
 * MOCK_RDMA_CORE_28 as in 28 to 31.
 */
#include <errno.h>
#include <stdlib.h>

#include "verbs_commands.h"

#undef ibv_get_device_list
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct domain {
	struct ibv_pd pd;
	_Atomic unsigned regions;
};

struct region {
	struct ibv_mr mr;
	struct region *self; /* a proxy has no such field */
};

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device device, *list[] = { &device, NULL };

	(void)count;
	return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	return device ? calloc(1, sizeof(struct ibv_context)) : NULL;
}

int ibv_close_device(struct ibv_context *context)
{
	free(context);
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct domain *domain = calloc(1, sizeof(*domain));

	domain->pd.context = context;
	return &domain->pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	if (((struct domain *)pd)->regions)
		return EBUSY;
	free(pd);
	return 0;
}

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access,
		   struct ibv_mr *mr, void *command, size_t command_size, void *response,
		   size_t response_size)
{
	static _Atomic uint32_t keys;
	const uint32_t key = ++keys;

	(void)iova, (void)command, (void)command_size, (void)response, (void)response_size;
	if (!length || (access & IBV_ACCESS_REMOTE_WRITE && !(access & IBV_ACCESS_LOCAL_WRITE)))
		return errno = EINVAL;
	if (!addr)
		return errno = EFAULT;
	*mr = (struct ibv_mr){ pd->context, pd, addr, length, key, key, key };
	return 0;
}

int ibv_cmd_dereg_mr(struct ibv_mr *mr)
{
	return mr ? 0 : EINVAL;
}

static struct ibv_mr *provide(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			      int access)
{
	struct region *region = malloc(sizeof(*region));

	if (ibv_cmd_reg_mr(pd, addr, length, iova, access, &region->mr, NULL, 0, NULL, 0)) {
		free(region);
		return NULL;
	}
	region->self = region;
	((struct domain *)pd)->regions++;
	return &region->mr;
}

#ifdef MOCK_RDMA_CORE_28
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return provide(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return provide(pd, addr, length, iova, access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	return ibv_reg_mr_iova(pd, addr, length, iova, (int)access);
}
#else
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	return provide(pd, addr, length, iova, (int)access);
}
#endif

int ibv_dereg_mr(struct ibv_mr *mr)
{
	if (((struct region *)mr)->self != (struct region *)mr)
		abort();
	ibv_cmd_dereg_mr(mr);
	((struct domain *)mr->pd)->regions--;
	free(mr);
	return 0;
}

/* As Soft-RoCE has it. */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	(void)mr, (void)flags, (void)pd, (void)addr, (void)length, (void)access;
	errno = EOPNOTSUPP;
	return IBV_REREG_MR_ERR_CMD;
}
