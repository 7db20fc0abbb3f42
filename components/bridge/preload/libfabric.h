/* What the doors of verbs ask of those of libfabric. */
#ifndef OMH_PRELOAD_LIBFABRIC_H
#define OMH_PRELOAD_LIBFABRIC_H

#include <stdbool.h>
#include <stddef.h>

#ifndef WITHOUT_LIBFABRIC_DOORS
/* Before each registration. libfabric's guard takes its watch here. */
void door_before_pinning(const void *addr, size_t length);
/* False if libfabric is reached past our doors, as through dlsym, so its cache has no guard. */
bool door_libfabric_was_used(void);
#else
static inline void door_before_pinning(const void *addr, size_t length)
{
	(void)addr, (void)length;
}

static inline bool door_libfabric_was_used(void)
{
	return false;
}
#endif

#endif
