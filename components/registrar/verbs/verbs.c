/* A registration is a verbs memory region, and its key is the struct ibv_mr. */
#include <stdlib.h>

#include "components/registrar/refusal.h"
#include "opal_memhooks_verbs.h"

_Static_assert(OMH_ACCESS_LOCAL_WRITE == +IBV_ACCESS_LOCAL_WRITE &&
		       OMH_ACCESS_REMOTE_WRITE == +IBV_ACCESS_REMOTE_WRITE &&
		       OMH_ACCESS_REMOTE_READ == +IBV_ACCESS_REMOTE_READ &&
		       OMH_ACCESS_REMOTE_ATOMIC == +IBV_ACCESS_REMOTE_ATOMIC,
	       "rights pass through unchanged");

struct omh_verbs {
	struct omh_registrar registrar;
};

static int verbs_reg(void *domain, void *addr, size_t length, unsigned access, void **key)
{
	/* Verbs refuses these two rights without the local one. */
	if (access & (OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_ATOMIC))
		access |= OMH_ACCESS_LOCAL_WRITE;
	/* The function: for variable rights, the macro of this name needs a later libibverbs. */
	struct ibv_mr *mr = (ibv_reg_mr)(domain, addr, length, (int)access);

	if (!mr)
		return refuse_pin(errno ? -errno : -EIO, "verbs", addr, length);
	*key = mr;
	return 0;
}

static void verbs_dereg(void *domain, void *key)
{
	(void)domain;
	ibv_dereg_mr(key);
}

int omh_verbs_open(struct ibv_pd *domain, struct omh_verbs **result)
{
	if (!domain || !result)
		return omh_set_error(-EINVAL, "omh_verbs_open needs a protection domain and a "
					      "place for the handle");
	struct omh_verbs *verbs = malloc(sizeof(*verbs));

	if (!verbs)
		return omh_set_error(-ENOMEM, "there is no memory for a verbs registrar");
	verbs->registrar = (struct omh_registrar){ .size = sizeof(struct omh_registrar),
						   .reg = verbs_reg,
						   .dereg = verbs_dereg,
						   .context = domain };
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
