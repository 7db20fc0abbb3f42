/* Tells a stale registration from a fresh one, by the releases that had begun when it was made. */
#include "stamps.h"

#include <sched.h>

_Thread_local unsigned registrations;
_Atomic int pinned;
void (*after_pinning)(char *addr);
struct stamped stamped[STAMPED_BUFFERS];

uint32_t on_registration(const void *addr)
{
	registrations++;
	if (after_pinning)
		after_pinning((char *)addr);
	for (const struct stamped *buffer = stamped; buffer < stamped + STAMPED_BUFFERS; buffer++) {
		if (buffer->addr == addr) {
			const uint32_t stamp = buffer->releases_begun;

			/* Leaves room for a release between the pinning and the cache's insertion.
			 */
			if (registrations % 16 == 0)
				sched_yield();
			return stamp;
		}
	}
	return 0;
}
