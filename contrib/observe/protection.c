#include "protection.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

enum protection protection_now(void)
{
	bool (*protects)(void) = dlsym(RTLD_DEFAULT, "omh_rank_is_protected");

	if (protects)
		return protects() ? PROTECTION_PROVED : PROTECTION_LOADED;
	dlerror();
	return PROTECTION_ABSENT;
}
