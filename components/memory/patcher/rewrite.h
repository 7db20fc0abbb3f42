/* Redirects the memory system calls of an object, for good. Callers must exclude one another. */
#ifndef OMH_REWRITE_H
#define OMH_REWRITE_H

#include "code.h"

/* Both give NULL, or what is wrong with the object. The first is for libc and the loader, where a
 * call whose number is not a constant is a memory call only inside the suspects. */
const char *omh_rewrite_glibc(const struct omh_object *object, const struct omh_span *suspects,
			      size_t suspect_count);
/* For sites that lie in one stretch of text, in order. */
const char *omh_rewrite_sites(const struct omh_site *sites, size_t count);

#endif
