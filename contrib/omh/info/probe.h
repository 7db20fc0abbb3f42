/* Whether a cache would keep anything here, for omh info and omh doctor. */
#ifndef OMH_PROBE_H
#define OMH_PROBE_H

/* The library must be open. 1 if a new cache keeps one page, 0 if it does not, and -errno, with
 * omh_last_error, if it does not work at all. */
int probe_cache(void);

#endif
