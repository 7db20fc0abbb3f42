/* A registrar that pins nothing: for benchmarks, and for where no other can open. */
#ifndef OPAL_MEMHOOKS_NULL_H
#define OPAL_MEMHOOKS_NULL_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It never fails. A key is the first address of its registration. */
const struct omh_registrar *omh_null_registrar(void);

#ifdef __cplusplus
}
#endif

#endif
