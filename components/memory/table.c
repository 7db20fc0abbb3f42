/* The components that configure chose. An external one is null unless its library is loaded. */
#include "config.h"

#include "private.h"

#define DECLARE(name) extern const struct omh_memory_component omh_memory_##name;
#define DECLARE_WEAK(name) __attribute__((weak, visibility("default"))) DECLARE(name)
#define ENTRY(name) { #name, &omh_memory_##name, NULL },

OMH_MEMORY_COMPONENTS(DECLARE, DECLARE_WEAK)

const struct omh_component_entry omh_component_table[] = {
	OMH_MEMORY_COMPONENTS(ENTRY, ENTRY){ NULL, NULL, NULL },
};
