/* The OMH_* environment variables. */
#ifndef OMH_SETTINGS_H
#define OMH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

/* Fixed from the first omh_init to the last omh_finalize. */
extern struct omh_settings {
	const char *memory, *trace; /* empty when unset */
	size_t max_regions, arena_max;
	size_t max_bytes; /* read it through omh_settings_budget() */
	bool strict;
} omh_settings;

int omh_settings_read(char *const *environment);
/* Under the life-cycle lock. The default reads files, so it waits until it is first needed. */
size_t omh_settings_budget(void);

#endif
