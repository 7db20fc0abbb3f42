/* What becomes of one object. Under the loader's lock. */
#ifndef OMH_COVER_H
#define OMH_COVER_H

#include "object.h"

/*
 * Gives a reason only for libc and the loader, without whose patches nothing is cached. Once the
 * process is blind, patches only serve to report the common releases in good time. Then only an
 * allocator, or an object that is needed, gets them.
 */
const char *omh_cover(const struct omh_object *object, bool is_needed);
/* Both in one sentence, which lasts until the next call. NULL if there is no fault. */
const char *omh_blame(const char *name, const char *fault);

#endif
