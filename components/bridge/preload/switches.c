#include "switches.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#pragma weak on_exit

bool switch_has_glibc(void)
{
	return on_exit;
}

/* The library refuses a name such as OMH_REQUIRE, so the job is not protected, and must stop. */
static bool is_require_misspelt(void)
{
	for (char **variable = environ; variable && *variable; variable++) {
		const struct omh_text stem = omh_setting_stem(*variable);

		if (omh_text_resembles(stem, "REQUIRE") &&
		    strncmp(*variable,
			    "OPAL_MEMHOOKS_REQUIRE=", strlen("OPAL_MEMHOOKS_REQUIRE=")) != 0)
			return true;
	}
	return false;
}

bool switch_is_on(enum preload_switch which)
{
	static const struct {
		const char *variable;
		bool when_unset, when_mistyped; /* a mistyped demand for safety is still a demand */
	} switches[SWITCHES] = {
		[SWITCH_PROTECT] = { "OMH_PROTECT", true, true },
		[SWITCH_QUIET] = { "OPAL_MEMHOOKS_QUIET", false, false },
		[SWITCH_REQUIRE] = { "OPAL_MEMHOOKS_REQUIRE", false, true },
		[SWITCH_KEEP_MEMORY] = { "OMH_KEEP_MEMORY", false, false },
	};
	static _Atomic enum {
		UNREAD,
		OFF,
		ON
	} states[SWITCHES];

	if (atomic_load_explicit(&states[which], memory_order_relaxed) == UNREAD) {
		const char *value = getenv(switches[which].variable);
		bool on = switches[which].when_unset;

		if (value && omh_text_trim(value, strlen(value)).length &&
		    omh_parse_flag(value, &on))
			on = switches[which].when_mistyped;
		on = on || (which == SWITCH_REQUIRE && is_require_misspelt());
		on = on && (which != SWITCH_PROTECT || switch_has_glibc());
		atomic_store_explicit(&states[which], on ? ON : OFF, memory_order_relaxed);
	}
	return atomic_load_explicit(&states[which], memory_order_relaxed) == ON;
}
