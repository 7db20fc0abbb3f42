/* A libFuzzer target: any environment is accepted with sane limits, or refused with a sentence. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "events/framework.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "OMH_MEMORY=",	 "OMH_STRICT=",	   "OMH_MAX_BYTES=",
					     "OMH_MAX_REGIONS=", "OMH_ARENA_MAX=", "OMH_" };
	const char *name = size ? names[data[0] % 6] : "";
	const size_t length = strlen(name), rest = size ? size - 1 : 0;
	char *environment[] = { calloc(1, length + rest + 1), NULL };
	int error;

	memcpy(environment[0], name, length + 1);
	if (rest)
		memcpy(environment[0] + length, data + 1, rest);
	error = omh_settings_read(environment);
	if (!error)
		error = omh_components_choose(omh_settings.memory);
	if (error ? error != -EINVAL || !strstr(omh_last_error(), "OMH_") ||
			    strpbrk(omh_last_error(), "\n\033")
		  : !omh_settings.max_regions || !omh_settings.arena_max)
		abort();
	free(environment[0]);
	return 0;
}
