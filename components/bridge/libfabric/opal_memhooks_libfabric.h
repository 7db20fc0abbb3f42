/* The memory monitor of libfabric's caches. Results are 0 or a negative errno: see
 * omh_last_error(). */
#ifndef OPAL_MEMHOOKS_LIBFABRIC_H
#define OPAL_MEMHOOKS_LIBFABRIC_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Before the first fi_domain. A repeat does nothing. On failure libfabric is as it was. */
int omh_libfabric_attach(void);
/* -EBUSY while a domain uses the monitor. libfabric then caches nothing until the next import. */
int omh_libfabric_detach(void);

#ifdef __cplusplus
}
#endif

#endif
