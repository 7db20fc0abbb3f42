/* For kernels whose version number is too old to tell what userfaultfd can do. Not from a hook. */
#ifndef OMH_BACKPORT_H
#define OMH_BACKPORT_H

#include <stdbool.h>

/* Whether omh_uffd_state stays pending until every event is read. Nobody else may be reading fd. */
bool omh_uffd_counts_events(int fd);

#endif
