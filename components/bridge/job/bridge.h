/*
 * What the bridges share. None links to its runtime: each finds the copy that the process has
 * loaded, so it never brings in a second one, and one build serves several versions.
 */
#ifndef OMH_BRIDGE_H
#define OMH_BRIDGE_H

#include <stdbool.h>

#include "export.h"
#include "opal_memhooks.h"
#include "report.h"

/*
 * name, as the first loaded library called stem.* or stem-* defines it, or NULL and
 * omh_last_error(). That library then stays loaded.
 */
void *omh_bridge_symbol(const char *stem, const char *name);

/* omh_init, which is undone if no memory component is on. */
int omh_bridge_init(void);

/* Whether the doors of the preload stand in front of the runtimes. */
bool omh_bridge_has_preload(void);

/* Prints a bridge's line, if OPAL_MEMHOOKS_REPORT asks for it. counts may be NULL. */
void omh_bridge_print(const char *bridge, uint64_t events, const struct omh_counts *counts);
/* The same for a cache of ours, whose events are its invalidations. */
void omh_bridge_print_cache(const char *bridge, const struct omh_cache *cache);

#endif
