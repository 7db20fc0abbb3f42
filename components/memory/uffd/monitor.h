/* The threads that turn the userfaultfd's events into the library's. */
#ifndef OMH_MONITOR_H
#define OMH_MONITOR_H

#include "private.h"

/* NULL, or why it cannot. Events are reported as from this component. */
const char *omh_monitor_start(const struct omh_memory_component *from, int fd);
/* Ends every watch. Any thread, any number of times; it does not wait. */
void omh_monitor_stop(void);
/* Stops, and waits for the threads. */
void omh_monitor_join(void);
/* In the child of a fork, which has neither the threads nor the watches. */
void omh_monitor_forget(void);

/* Returns once the caches know of every event that had been read when it was called. */
void omh_monitor_catch_up(void);

#endif
