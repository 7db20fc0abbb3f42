/* Asks a real cache, since the budget and the arena's limit can each undo what the hooks allow. */
#include "probe.h"

#include <stdlib.h>

#include "contrib/omh/tool.h"
#include "opal_memhooks.h"

static int reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)length, (void)access;
	*key = addr;
	return 0;
}

static void dereg(void *context, void *key)
{
	(void)context, (void)key;
}

int probe_cache(void)
{
	static const struct omh_registrar registrar = { .size = sizeof(registrar),
							.reg = reg,
							.dereg = dereg };
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &registrar };
	struct omh_cache *cache;
	struct omh_ref *ref;
	char *byte;
	int result;

	/* A cache would only warn of this. */
	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		return 0;
	if ((result = omh_cache_create(&attr, &cache)))
		return result;
	byte = tool_allocate(1, 1);
	if (!(result = omh_cache_get(cache, byte, 1, OMH_ACCESS_LOCAL_WRITE, &ref))) {
		omh_cache_put(cache, ref);
		result = !omh_cache_lookup(cache, byte, 1, OMH_ACCESS_LOCAL_WRITE, &ref);
		if (result)
			omh_cache_put(cache, ref);
	}
	omh_cache_destroy(cache);
	free(byte);
	return result;
}
