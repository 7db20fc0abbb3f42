/*
 * The verbs registrar: a registration is a memory region, and its key is the struct ibv_mr.
 * libibverbs is thread-safe, so any thread may deregister.
 */
#include "config.h"

#include <stdlib.h>

#include "components/registrar/copy.h"
#include "components/registrar/refusal.h"
#include "fork_trial.h"
#include "opal_memhooks_verbs.h"

_Static_assert(OMH_ACCESS_LOCAL_WRITE == +IBV_ACCESS_LOCAL_WRITE &&
		       OMH_ACCESS_REMOTE_WRITE == +IBV_ACCESS_REMOTE_WRITE &&
		       OMH_ACCESS_REMOTE_READ == +IBV_ACCESS_REMOTE_READ &&
		       OMH_ACCESS_REMOTE_ATOMIC == +IBV_ACCESS_REMOTE_ATOMIC,
	       "rights pass through unchanged");

struct omh_verbs {
	struct omh_registrar registrar;
};

static struct ibv_mr *register_region(struct ibv_pd *domain, const struct omh_registration *what)
{
	int access = (int)what->access;

	/* Verbs refuses these two rights without the local one. */
	if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		access |= IBV_ACCESS_LOCAL_WRITE;
#ifdef IBV_ACCESS_OPTIONAL_RANGE
	/* In rdma-core 28 to 31 only this drops an optional flag that the kernel does not know. */
	if (what->dmabuf_fd < 0 && access & IBV_ACCESS_OPTIONAL_RANGE)
		return ibv_reg_mr_iova2(domain, what->addr, what->length, (uintptr_t)what->addr,
					(unsigned)access);
#endif
	if (what->dmabuf_fd < 0)
		return (ibv_reg_mr)(domain, what->addr, what->length, access);
#if HAVE_DECL_IBV_REG_DMABUF_MR
	/* Peers address it by virtual address, like any other region. */
	return ibv_reg_dmabuf_mr(domain, what->dmabuf_offset, what->length, (uintptr_t)what->addr,
				 what->dmabuf_fd, access);
#else
	errno = EOPNOTSUPP;
	return NULL;
#endif
}

static int register_pages(void *domain, const struct omh_registration *what, void **key)
{
	errno = 0;
	struct ibv_mr *mr = register_region(domain, what);
	const int error = errno ? -errno : -EIO;

	if (!mr && what->device)
		return refuse_device(error, "verbs", what);
	if (!mr)
		return refuse_verbs_pin(error, "verbs", what->addr, what->length);
	*key = mr;
	return 0;
}

static int verbs_reg(void *domain, void *addr, size_t length, unsigned access, void **key)
{
	const struct omh_registration what = { sizeof(what), addr, length, access,
					       .dmabuf_fd = -1 };

	return register_pages(domain, &what, key);
}

static int verbs_reg_with(void *domain, const struct omh_registration *what, void **key)
{
	if (has_another_reg(what->registrar, verbs_reg, verbs_reg_with))
		return what->registrar->reg(domain, what->addr, what->length, what->access, key);
	return register_pages(domain, what, key);
}

static void verbs_dereg(void *domain, void *key)
{
	(void)domain;
	ibv_dereg_mr(key);
}

/*
 * Whether registered pages are MADV_DONTFORK, or may become so. Where the kernel needs that,
 * ibv_fork_init may still come. Elsewhere rdma-core 44 says IBV_FORK_UNNEEDED even while it hides
 * pages, so a trial registration decides.
 */
static bool may_hide_pages(struct ibv_pd *domain)
{
#if HAVE_DECL_IBV_IS_FORK_INITIALIZED
	if (ibv_is_fork_initialized() != IBV_FORK_UNNEEDED)
		return true;
	return trial_hides_pages(&(struct omh_registrar){
		.reg = verbs_reg, .dereg = verbs_dereg, .context = domain });
#else
	(void)domain;
	return true;
#endif
}

int omh_verbs_open(struct ibv_pd *domain, struct omh_verbs **result)
{
	if (!domain || !result)
		return omh_set_error(-EINVAL, "omh_verbs_open needs a protection domain and a "
					      "place for the handle");
	struct omh_verbs *verbs = malloc(sizeof(*verbs));

	if (!verbs)
		return omh_set_error(-ENOMEM, "there is no memory for a verbs registrar");
	struct ibv_device_attr device;

	verbs->registrar = (struct omh_registrar){
		.size = sizeof(verbs->registrar),
		.reg = verbs_reg,
		.dereg = verbs_dereg,
		.context = domain,
		.reg_with = verbs_reg_with,
		.flags = OMH_REGISTRAR_DEREG_ANYWHERE |
			 (may_hide_pages(domain) ? OMH_REGISTRAR_DONTFORK : 0),
		.max_length = ibv_query_device(domain->context, &device) ? 0 : device.max_mr_size,
	};
#if HAVE_DECL_IBV_REG_DMABUF_MR
	verbs->registrar.flags |= OMH_REGISTRAR_DMABUF;
#endif
	*result = verbs;
	return 0;
}

void omh_verbs_close(struct omh_verbs *verbs)
{
	free(verbs);
}

const struct omh_registrar *omh_verbs_registrar(struct omh_verbs *verbs)
{
	return verbs ? &verbs->registrar : NULL;
}

struct ibv_mr *omh_verbs_mr(void *key)
{
	return key;
}
