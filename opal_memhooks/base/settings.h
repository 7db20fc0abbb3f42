/* The OMH_* environment variables. */
#ifndef OMH_SETTINGS_H
#define OMH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

/* Fixed from the first omh_init to the last omh_finalize. */
extern struct omh_settings {
	const char *memory, *trace; /* empty when unset */
	size_t max_regions, max_bytes, arena_max;
	bool strict;
} omh_settings;

int omh_settings_read(char *const *environment);

#endif
