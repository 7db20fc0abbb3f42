/* Finds libibverbs at the first call: a runtime may load it long after the preload. */
#include "next.h"

#include <pthread.h>

#include "components/bridge/job/bridge.h"

#define FIND(name) next.name = omh_bridge_next_symbol("libibverbs", "ibv_" #name)

static struct verbs_next next;

static void find_all(void)
{
	FIND(close_device);
	FIND(dealloc_pd);
	FIND(dereg_mr);
	FIND(reg_mr);
	FIND(rereg_mr);
	FIND(reg_mr_iova);
	FIND(reg_mr_iova2);
	FIND(unimport_pd);
}

const struct verbs_next *verbs_next(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_all);
	return &next;
}

struct ibv_mr *verbs_next_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				   unsigned access)
{
	/* Where the newest exists the others call it, and that call could come back to us. */
	if (verbs_next()->reg_mr_iova2)
		return next.reg_mr_iova2(pd, addr, length, iova, access);
	if (iova != (uintptr_t)addr)
		return next.reg_mr_iova(pd, addr, length, iova, (int)access);
	return next.reg_mr(pd, addr, length, (int)access);
}
