/*
 * The cache beneath verbs: a preload that serves ibv_reg_mr and its kin from our cache. What it
 * cannot cache it passes on unchanged, so the caller gets verbs' own result and errno. Regions of
 * a dma-buf or of an adapter's memory are made by other calls, and are only passed to dereg.
 */
#include <errno.h>

#include "domain.h"
#include "next.h"
#include "proxy.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Any other flag ties a region to its one caller: windows, on-demand paging, offsets from zero. */
#define RELAXED_ORDERING (1u << 20) /* old headers lack its name */
#define CACHEABLE_ACCESS (VERBS_RIGHTS | RELAXED_ORDERING)
#define REREG_FLAGS                                                                                \
	(IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS)

/* Idle regions of ours may be what has used up the locked-memory limit. */
static struct ibv_mr *pass_on(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			      unsigned access)
{
	struct ibv_mr *mr = verbs_next_register(pd, addr, length, iova, access);
	const int error = errno;

	if (!mr && error == ENOMEM && verbs_domain_flush_all())
		return verbs_next_register(pd, addr, length, iova, access);
	errno = error;
	return mr;
}

static bool is_cacheable(const void *addr, size_t length, uint64_t iova, unsigned access)
{
	/* Verbs refuses these two rights without the local one, and a hit would not. */
	const bool is_invalid = (access & (OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_ATOMIC)) &&
				!(access & OMH_ACCESS_LOCAL_WRITE);

	return length && iova == (uintptr_t)addr && !(access & ~CACHEABLE_ACCESS) && !is_invalid;
}

static struct ibv_mr *serve(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			    unsigned access, const void *caller)
{
	/* Also for what is passed on, so that the outcome knows that memory was registered. */
	struct omh_cache *cache = verbs_domain_cache(pd, access & CACHEABLE_ACCESS, caller);
	struct proxy *proxy =
		cache && is_cacheable(addr, length, iova, access) ? verbs_proxy_take() : NULL;

	if (!proxy)
		return pass_on(pd, addr, length, iova, access);
	if (omh_cache_get(cache, addr, length, access & VERBS_RIGHTS, &proxy->ref)) {
		verbs_proxy_give_back(proxy);
		return pass_on(pd, addr, length, iova, access);
	}
	proxy->mr = *(const struct ibv_mr *)omh_ref_key(proxy->ref);
	proxy->mr.addr = addr;
	proxy->mr.length = length;
	proxy->cache = cache;
	proxy->own = NULL;
	proxy->access = access;
	return &proxy->mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return serve(pd, addr, length, (uintptr_t)addr, (unsigned)access,
		     __builtin_return_address(0));
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return serve(pd, addr, length, iova, (unsigned)access, __builtin_return_address(0));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	return serve(pd, addr, length, iova, access, __builtin_return_address(0));
}

/* Lets go of the registration behind a proxy. 0 or an errno. */
static int release(const struct proxy *proxy)
{
	if (proxy->own)
		return verbs_next()->dereg_mr(proxy->own);
	omh_cache_put(proxy->cache, proxy->ref);
	return 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct proxy *proxy = verbs_proxy_of(mr);
	const int error = proxy ? release(proxy) : verbs_next()->dereg_mr(mr);

	if (proxy && !error)
		verbs_proxy_give_back(proxy);
	return error;
}

/* Others may be using the cached registration, so the proxy gets one of its own in exchange. */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	struct proxy *proxy = verbs_proxy_of(mr);
	const bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	const bool has_access = flags & IBV_REREG_MR_CHANGE_ACCESS;
	struct ibv_mr *own;
	int error;

	if (!proxy)
		return verbs_next()->rereg_mr(mr, flags, pd, addr, length, access);
	if ((flags & ~REREG_FLAGS) || (moves && (!addr || !length)) || (access && !has_access)) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	addr = moves ? addr : mr->addr;
	access = has_access ? access : (int)proxy->access;
	own = pass_on(flags & IBV_REREG_MR_CHANGE_PD ? pd : mr->pd, addr,
		      moves ? length : mr->length, (uintptr_t)addr, (unsigned)access);
	if (!own)
		return IBV_REREG_MR_ERR_INPUT; /* the one code that says that mr is unchanged */
	error = release(proxy);
	if (error) {
		verbs_next()->dereg_mr(own);
		errno = error;
		return IBV_REREG_MR_ERR_INPUT;
	}
	proxy->mr = *own;
	proxy->own = own;
	proxy->access = (unsigned)access;
	return 0;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	verbs_domain_close(pd);
	return verbs_next()->dealloc_pd(pd);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	verbs_domain_close(pd);
	verbs_next()->unimport_pd(pd);
}

int ibv_close_device(struct ibv_context *context)
{
	verbs_domain_close_device(context);
	return verbs_next()->close_device(context);
}
