/* Facts about the process that omh_init and fork settle, and that any context may read. */
#ifndef OMH_PROCESS_H
#define OMH_PROCESS_H

#include "private.h"

/* Whether omh_os_barrier() worked at omh_init. */
extern bool omh_has_barrier;
/* Grows in the child of a fork. Regions of an earlier generation are left alone for good. */
extern unsigned omh_generation;

#endif
