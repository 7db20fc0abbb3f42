/* The life cycle that a classic program begins and ends with. */
#ifndef OMH_COMPAT_OPAL_H
#define OMH_COMPAT_OPAL_H

#ifdef __cplusplus
extern "C" {
#endif

/* Counted. init gives stdout its buffer, so that a callback may print. */
int opal_init(void);
/* The last call drops every handler. */
int opal_finalize(void);

#ifdef __cplusplus
}
#endif

#endif
