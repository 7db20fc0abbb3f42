/* The memory components of this process: the build's own, and then those found outside it. */
#ifndef OMH_BACKENDS_H
#define OMH_BACKENDS_H

#include "private.h"

#define OMH_BACKENDS_MAX 32

/* Entries are only ever added, so a hook may read any that is below the count. */
extern struct omh_component_entry omh_backends[OMH_BACKENDS_MAX];
extern _Atomic unsigned omh_backend_count;

/* At each omh_init. It loads libraries, so no lock of ours may be held. */
void omh_backends_find(void);

#endif
