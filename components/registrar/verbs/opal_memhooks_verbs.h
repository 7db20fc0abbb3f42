/* A thread-safe registrar over ibv_reg_mr, and over ibv_reg_dmabuf_mr for a device. */
#ifndef OPAL_MEMHOOKS_VERBS_H
#define OPAL_MEMHOOKS_VERBS_H

#include <infiniband/verbs.h>
#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

struct omh_verbs;

/* Gives 0 or a negative errno, explained by omh_last_error(). */
int omh_verbs_open(struct ibv_pd *domain, struct omh_verbs **verbs);
/* Destroy the caches that use it first. The protection domain stays allocated. */
void omh_verbs_close(struct omh_verbs *verbs);
const struct omh_registrar *omh_verbs_registrar(struct omh_verbs *verbs);

/* The region, with its lkey and rkey. key is from omh_ref_key(). */
struct ibv_mr *omh_verbs_mr(void *key);

#ifdef __cplusplus
}
#endif

#endif
