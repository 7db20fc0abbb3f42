/* The libibverbs that lies behind the doors. */
#ifndef OMH_VERBS_NEXT_H
#define OMH_VERBS_NEXT_H

#include "verbs.h"

extern struct verbs_next verbs_next;

/*
 * Sets verbs_next, and makes libibverbs call those functions and no longer our doors. One of its
 * ways to register calls another by its exported name, so a caller that found verbs by dlvsym would
 * otherwise get a proxy, and hand it to the real ibv_dereg_mr. NULL, or why that failed.
 */
const char *verbs_next_bind(const struct verbs_next *next);

/* A real registration, or NULL and errno. */
struct ibv_mr *verbs_next_register(struct ibv_pd *pd, void *addr, size_t length, unsigned access);

#endif
