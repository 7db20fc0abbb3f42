/* The OMH_* environment variables. */
#ifndef OMH_SETTINGS_H
#define OMH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

/* Fixed from the first omh_init to the last omh_finalize. */
extern struct omh_settings {
	const char *memory, *trace; /* empty when unset */
	size_t max_regions, max_bytes, arena_max;
	_Atomic bool strict;
} omh_settings;

int omh_settings_read(char *const *environment);

/* A piece of what a user typed. */
struct omh_text {
	const char *start;
	size_t length;
};
struct omh_text omh_text_trim(const char *start, size_t length);
/* Whatever its case. */
bool omh_text_is(struct omh_text text, const char *word);

#endif
