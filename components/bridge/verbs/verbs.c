/*
 * The cache beneath verbs, for those who ask for it: serves ibv_reg_mr and its kin from our cache.
 * What it cannot cache the doors pass on unchanged, so the caller gets verbs' own result and errno.
 */
#include "verbs.h"

#include <errno.h>
#include <pthread.h>

#include "domain.h"
#include "next.h"
#include "private.h"
#include "proxy.h"

/* Any other flag ties a region to its one caller: windows, on-demand paging, offsets from zero. */
#define CACHEABLE_ACCESS (VERBS_RIGHTS | VERBS_RELAXED_ORDERING)
#define REREG_FLAGS                                                                                \
	(IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS)

static bool caches_remote_rights;

static bool is_cacheable(const struct verbs_request *request)
{
	const unsigned access = request->access;

	/* A cached remote right covers whole pages, and outlives ibv_dereg_mr. UCX and libfabric
	 * are written for that. */
	if (access & VERBS_REMOTE_RIGHTS && request->runtime == OMH_RUNTIME_VERBS &&
	    !caches_remote_rights)
		return false;
	/* Verbs refuses these two rights without the local one, and a hit would not. */
	if (access & (OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_ATOMIC) &&
	    !(access & OMH_ACCESS_LOCAL_WRITE))
		return false;
	return request->length && request->iova == (uintptr_t)request->addr &&
	       !(access & ~CACHEABLE_ACCESS);
}

static struct ibv_mr *reg(const struct verbs_request *request)
{
	struct proxy *const proxy = is_cacheable(request) ? verbs_proxy_take() : NULL;
	const struct ibv_mr *const real = proxy ? verbs_domain_lend(request, &proxy->loan) : NULL;

	if (!real) {
		if (proxy)
			verbs_proxy_give_back(proxy);
		return NULL;
	}
	proxy->mr = *real;
	proxy->mr.addr = request->addr;
	proxy->mr.length = request->length;
	proxy->own = NULL;
	proxy->access = request->access;
	return &proxy->mr;
}

/* Lets go of the registration behind a proxy. 0 or an errno. */
static int release(const struct proxy *proxy)
{
	if (proxy->own)
		return verbs_next.dereg_mr(proxy->own);
	verbs_domain_take_back(&proxy->loan);
	return 0;
}

static int dereg(struct ibv_mr *mr)
{
	struct proxy *const proxy = (struct proxy *)mr;
	const int error = release(proxy);

	if (!error)
		verbs_proxy_give_back(proxy);
	return error;
}

/* The cached registration must stay as it is, so the proxy gets one of its own in exchange. */
static int rereg(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	struct proxy *const proxy = (struct proxy *)mr;
	const bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	const bool has_access = flags & IBV_REREG_MR_CHANGE_ACCESS;
	const unsigned rights = has_access ? (unsigned)access : proxy->access;
	struct ibv_mr *own;
	int error;

	if ((flags & ~REREG_FLAGS) || (moves && (!addr || !length)) || (access && !has_access)) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	pd = flags & IBV_REREG_MR_CHANGE_PD ? pd : mr->pd;
	addr = moves ? addr : mr->addr;
	length = moves ? length : mr->length;
	own = verbs_next_register(pd, addr, length, rights);
	if (!own && errno == ENOMEM && verbs_domain_flush_all())
		own = verbs_next_register(pd, addr, length, rights);
	if (!own)
		return IBV_REREG_MR_ERR_INPUT; /* the one code that says that mr is unchanged */
	error = release(proxy);
	if (error) {
		verbs_next.dereg_mr(own);
		errno = error;
		return IBV_REREG_MR_ERR_INPUT;
	}
	proxy->mr = *own;
	proxy->own = own;
	proxy->access = rights;
	return 0;
}

static const struct verbs_cache cache = {
	.add_domain = verbs_domain_add,
	.close_domain = verbs_domain_close,
	.close_device = verbs_domain_close_device,
	.reg = reg,
	.make_room = verbs_domain_flush_all,
	.is_proxy = verbs_is_proxy,
	.dereg = dereg,
	.rereg = rereg,
};

const struct verbs_cache *omh_bridge_verbs_cache(const struct verbs_next *next, bool is_named)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static const char *failure;
	struct omh_settings settings;
	const int error = omh_settings_copy(&settings);

	if (error)
		verbs_domain_decline(omh_last_error());
	if (error || !(is_named || settings.verbs_cache))
		return NULL;
	pthread_mutex_lock(&lock);
	if (!verbs_next.reg_mr) {
		caches_remote_rights = settings.verbs_remote;
		failure = verbs_next_bind(next);
	}
	pthread_mutex_unlock(&lock);
	if (failure)
		verbs_domain_decline(failure);
	return failure ? NULL : &cache;
}
