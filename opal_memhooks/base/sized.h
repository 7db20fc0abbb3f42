/* Structs that carry their own size, so that a later release can add fields. */
#ifndef OMH_SIZED_H
#define OMH_SIZED_H

#include "component.h"

/* size is the first release's, and so the least that a caller may give. */
int omh_struct_read(void *ours, size_t size, const void *theirs, const char *name);
int omh_struct_write(void *theirs, const void *ours, size_t size, const char *name);

#endif
