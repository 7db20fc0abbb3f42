/* Waiting for another thread, never for good. Not from a hook. */
#ifndef OMH_WAIT_H
#define OMH_WAIT_H

#include <stdbool.h>
#include <stdint.h>

#define OMH_MILLISECOND ((uint64_t)1000000)
/* How long anything waits for another thread that shows no progress. */
#define OMH_PATIENCE_NS (1000 * OMH_MILLISECOND)

uint64_t omh_now(void);
/* Not a cancellation point. */
void omh_sleep(uint64_t nanoseconds);
/* Sleeps a little, longer each time. False once *waited, which starts at 0, passes the patience. */
bool omh_wait_more(uint64_t *waited);

#endif
