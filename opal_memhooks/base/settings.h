/* The settings, for the core and its built-in components. private.h has the struct. */
#ifndef OMH_SETTINGS_H
#define OMH_SETTINGS_H

#include "private.h"

/* Fixed from the first omh_init to the last omh_finalize. */
extern struct omh_settings omh_settings;

/* Both under the life-cycle lock. refresh reads the process's own environment, unless the
 * settings are fixed, or the process is more privileged than its user. */
int omh_settings_read(char *const *environment);
int omh_settings_refresh(void);

#endif
