/* The time that surveys may take between omh_init and omh_finalize. Under the loader's lock. */
#ifndef OMH_DEADLINE_H
#define OMH_DEADLINE_H

#include <stdbool.h>
#include <stddef.h>

/* Work is counted in bytes searched. Decoding one costs about this many. */
#define OMH_WORK_TO_DECODE 32

void omh_deadline_reset(void);
/* Around each object. False if there is no hope of doing that much work in the time left. */
bool omh_deadline_begin(size_t work);
void omh_deadline_end(void);
/* Before each step. False once the time is up. */
bool omh_deadline_allows(size_t work);
/* Whether some of the code was not in the page cache. */
bool omh_deadline_has_read_disk(void);

#endif
