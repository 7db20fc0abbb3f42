/* Feeds UCX's registration caches. Results are 0 or a negative errno: see omh_last_error(). */
#ifndef OPAL_MEMHOOKS_UCX_H
#define OPAL_MEMHOOKS_UCX_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Counted and thread-safe. Adds our events to those of the UCX that is loaded. */
int omh_ucx_attach(void);
int omh_ucx_detach(void);

#ifdef __cplusplus
}
#endif

#endif
