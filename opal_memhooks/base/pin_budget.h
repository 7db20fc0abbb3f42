/* The bytes that a process's caches may pin, where OMH_MAX_BYTES does not say. */
#ifndef OMH_PIN_BUDGET_H
#define OMH_PIN_BUDGET_H

#include <stddef.h>

size_t omh_default_budget(void);

#endif
