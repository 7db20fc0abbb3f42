/* What finalize and fork do to subscriptions, under the life-cycle lock. */
#ifndef OMH_SUBSCRIBE_H
#define OMH_SUBSCRIBE_H

#include "private.h"

void omh_unsubscribe_all(void);
void omh_subscribers_forked(void);

#endif
