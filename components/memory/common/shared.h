/* How far a call on shared memory reaches beyond its arguments. Hook context, general registers. */
#ifndef OMH_SHARED_H
#define OMH_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What shmdt will detach. Each function gives false if the mappings cannot be read. */
struct omh_segment {
	uintptr_t base, end; /* end is 0 if nothing is attached at base */
	bool has_holes;	     /* other mappings may lie between its pieces */
};
bool omh_find_segment(uintptr_t base, struct omh_segment *segment);

/* Calls found for each other range that maps a shared page of [start, end). */
typedef void omh_alias_fn(uintptr_t start, size_t length, void *arg);
bool omh_find_aliases(uintptr_t start, uintptr_t end, omh_alias_fn *found, void *arg);

#endif
