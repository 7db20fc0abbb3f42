/*
 * The struct ibv_mr that a caller gets for a cached registration. It has the real region's keys,
 * and the caller's own address and length.
 */
#ifndef OMH_VERBS_PROXY_H
#define OMH_VERBS_PROXY_H

#include "domain.h"

struct proxy {
	struct ibv_mr mr;
	/* Providers keep private fields after a region. One that looks finds an ordinary region. */
	uint64_t zeros[6];
	struct verbs_loan loan;
	struct ibv_mr *own; /* in place of the loan, after ibv_rereg_mr */
	unsigned access;
	_Atomic uint32_t next_free;
};

/* None takes a lock, so all are safe with threads and across fork. NULL if all are in use. */
struct proxy *verbs_proxy_take(void);
void verbs_proxy_give_back(struct proxy *proxy);
/* It judges by the address, and so reads nothing past a real one. */
bool verbs_is_proxy(const struct ibv_mr *mr);

#endif
