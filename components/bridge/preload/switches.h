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
/* Under another libc, SWITCH_PROTECT is off. See other_libc.h. */
bool switch_has_glibc(void);
bool switch_is_on(enum preload_switch which);

#endif
