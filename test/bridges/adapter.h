/* What the program supplies to adapter.c. */
#ifndef TEST_BRIDGES_ADAPTER_H
#define TEST_BRIDGES_ADAPTER_H

#include <infiniband/verbs.h>

/* Called for each registration, which may set the keys, and for its end. */
extern void (*adapter_pin)(struct ibv_mr *mr), (*adapter_unpin)(struct ibv_mr *mr);

#endif
