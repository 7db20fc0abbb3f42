/* A libibverbs with no device: it keeps books, refuses what the kernel would, and aborts on misuse.
 */
#include "mock_verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct mock_device *mock;
static struct ibv_mr trial;

__attribute__((constructor)) static void make_device(void)
{
	mock = mmap(NULL, sizeof(*mock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void *refuse(int error)
{
	errno = error;
	return NULL;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	struct mock_region *region;
	unsigned key;

	if (!length || ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE)))
		return refuse(EINVAL);
	if (!addr)
		return refuse(EFAULT);
	if (mock->limit && mock->pinned + length > mock->limit)
		return refuse(ENOMEM);
	if (mock->hides_pages)
		madvise(addr, length, MADV_DONTFORK);
	if (!access) /* the trial of that, which stays out of the books */
		return &trial;
	key = ++mock->registered;
	if (key == sizeof(mock->regions) / sizeof(*region))
		abort();
	region = &mock->regions[key];
	region->mr = (struct ibv_mr){ pd->context, pd, addr, length, key, key, key };
	region->access = access;
	region->iova = iova;
	region->is_live = true;
	mock->live++;
	mock->pinned += length;
	return &region->mr;
}

/* As in the real library, these two go through the exported name. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

static struct mock_region *region_of(const struct ibv_mr *mr)
{
	struct mock_region *region = &mock->regions[mr->handle];

	if (mr != &region->mr || !region->is_live)
		abort();
	return region;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	if (mr == &trial)
		return 0;
	region_of(mr)->is_live = false;
	mock->pinned -= mr->length;
	mock->live--;
	return 0;
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	(void)flags, (void)pd, (void)addr, (void)length;
	region_of(mr)->access = (unsigned)access;
	return 0;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	for (unsigned key = 1; key <= mock->registered; key++)
		if (mock->regions[key].is_live && mock->regions[key].mr.pd == pd)
			return EBUSY;
	return 0;
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	(void)pd;
}

int ibv_close_device(struct ibv_context *context)
{
	(void)context;
	return 0;
}
