/* The providers of libfabric whose caches of host memory use its memory monitor. */
#ifndef OMH_BRIDGE_LIBFABRIC_PROVIDERS_H
#define OMH_BRIDGE_LIBFABRIC_PROVIDERS_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct omh_provider {
	const char *name;
	bool uses_verbs;
	bool obeys_max_count; /* the others replace an FI_MR_CACHE_MAX_COUNT of 0 */
	bool never_asks;      /* it can hit without calling valid */
};

/* NULL for any other. A name such as "verbs;ofi_rxm" starts with the provider that registers. */
static inline const struct omh_provider *omh_provider_named(const char *name)
{
	static const struct omh_provider providers[] = {
		{ "verbs", .uses_verbs = true, .obeys_max_count = true },
		{ "efa", .uses_verbs = true },
		{ "cxi", .obeys_max_count = true },
		{ "lnx", .obeys_max_count = true },
		{ "lpp", .obeys_max_count = true },
		{ "opx", .never_asks = true },
	};
	const size_t length = strcspn(name, ";");

	for (size_t i = 0; i < sizeof(providers) / sizeof(*providers); i++)
		if (strlen(providers[i].name) == length &&
		    strncasecmp(name, providers[i].name, length) == 0)
			return &providers[i];
	return NULL;
}

#endif
