/* Who registers memory with verbs, and what that means for the verdict. */
#ifndef OMH_PRELOAD_VERBS_CALLER_H
#define OMH_PRELOAD_VERBS_CALLER_H

#include <stdbool.h>

#include "components/bridge/job/report.h"

/* Reports a registration by the code at caller. Gives its runtime, and whether that has a cache. */
bool verbs_note_caller(const void *caller, bool cache_is_asked_for, enum omh_runtime *runtime);

#endif
