/*
 * The few settings that the preload acts on. The core's table judges them all, but the preload must
 * work where the core cannot be loaded. Each is read once, and any context may ask.
 */
#ifndef OMH_PRELOAD_SWITCHES_H
#define OMH_PRELOAD_SWITCHES_H

#include <stdbool.h>

enum preload_switch {
	SWITCH_PROTECT, /* if it is off, every door passes its call straight on */
	SWITCH_QUIET,
	SWITCH_REQUIRE,
	SWITCH_KEEP_MEMORY,
	SWITCHES
};
bool switch_is_on(enum preload_switch which);

#endif
