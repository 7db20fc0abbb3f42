/* What can release memory and is in no loaded object: generated code, and io_uring. */
#ifndef OMH_UNSEEN_H
#define OMH_UNSEEN_H

#include "components/memory/common/calls.h"
#include "object.h"

#pragma GCC visibility push(hidden)

/* At omh_init, for what is older than the hooks. The text of the objects is not generated. */
void omh_unseen_look_for(const struct omh_span *texts, size_t count);

/* The rest runs in hooks that have saved the vectors. */

/* Before a call that is not the loader's and makes memory executable. */
void omh_unseen_before_code(const struct omh_call *call);
/* After an io_uring_setup that succeeded. */
void omh_unseen_after_ring(const struct omh_call *call);

#pragma GCC visibility pop

#endif
