/* Counts findings in the log, one entry for each cause. Hook context. */
#ifndef OMH_CHECK_FINDINGS_H
#define OMH_CHECK_FINDINGS_H

#include "state.h"

void finding_add(enum check_kind kind, const struct use *use, const struct release *release);

#endif
