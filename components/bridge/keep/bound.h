/* Holds a process whose malloc gives nothing back to a little over the memory that it needs. */
#ifndef OMH_BRIDGE_KEEP_BOUND_H
#define OMH_BRIDGE_KEEP_BOUND_H

#include <stdbool.h>

/* Starts a thread, which calls give_up and ends if it can no longer watch. */
bool bound_start(void (*give_up)(void));
/* Returns once the kernel has forgotten that thread. */
void bound_stop(void);

#endif
