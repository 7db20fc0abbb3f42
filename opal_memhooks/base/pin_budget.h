/* The bytes that a process's caches may pin, where OMH_MAX_BYTES does not say. */
#ifndef OMH_PIN_BUDGET_H
#define OMH_PIN_BUDGET_H

#include <stddef.h>
#include <stdint.h>

struct omh_budget {
	size_t idle;  /* for cached regions that nobody is using */
	size_t total; /* for those and the ones in use */
};

/* For a cache with these OMH_REGISTRAR_* and OMH_CACHE_* flags. It reads files. */
struct omh_budget omh_default_budget(uint64_t registrar_flags, uint64_t cache_flags);

#endif
