/* Holds a process whose malloc gives nothing back to a little over the memory that it needs. */
#ifndef OMH_BRIDGE_KEEP_BOUND_H
#define OMH_BRIDGE_KEEP_BOUND_H

#include <stdbool.h>

/*
 * Starts a thread, once. end is called where that stops watching: in bound_stop, in the child of a
 * fork, when the main thread exits, or when the program closes its descriptor.
 */
bool bound_start(void (*end)(void));
/* Returns once the kernel has forgotten that thread, if there is one. */
void bound_stop(void);

#endif
