/* Events and losses of support, made to order. */
#ifndef TEST_BRIDGES_FAKE_COMPONENT_H
#define TEST_BRIDGES_FAKE_COMPONENT_H

#include <stddef.h>

/* An event of a kind that the patcher does not make. */
void report(void *addr, size_t length, unsigned flags);
/* Withdraws the only component of a run with OMH_MEMORY=interpose. */
void lose_support(void);

#endif
