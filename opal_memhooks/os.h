/* Everything that the core needs from a platform. None of it calls malloc or fires a hook. */
#ifndef OMH_OS_H
#define OMH_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed private pages, or NULL. */
void *omh_os_map(size_t length);
void omh_os_unmap(void *start, size_t length);
bool omh_os_is_mapped(uintptr_t start, size_t length);

/* A full memory barrier in every thread of the process. Each gives 0 or a negative errno. */
int omh_os_barrier_open(void);
int omh_os_barrier(void);

/* Whether the parent of a fork keeps the pages that it had pinned. */
bool omh_os_fork_keeps_pins(void);
/* Whether the environment comes from a less trusted user, as in a set-user-ID program. */
bool omh_os_is_privileged(void);
size_t omh_os_physical_memory(void);

#endif
