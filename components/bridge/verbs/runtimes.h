/* Whether a runtime's own cache is out of the way, so that every registration reaches verbs. */
#ifndef OMH_VERBS_RUNTIMES_H
#define OMH_VERBS_RUNTIMES_H

#include <stdbool.h>

bool verbs_ucx_cache_is_off(void);
bool verbs_libfabric_cache_is_off(void);

#endif
