/* omh protect --keep-memory: glibc's malloc keeps what is freed, up to a bound. */
#ifndef OMH_BRIDGE_KEEP_H
#define OMH_BRIDGE_KEEP_H

#include <stdbool.h>

/* The peak to allow for, against that of the same job without it. */
#define KEEP_PEAK_PERCENT 140

/* Neither is for a hook or _exit: they use the loader. */

/* Once. NULL, or a sentence for the user on why less is kept, or nothing. It lasts. */
const char *keep_start(void);
/* Whether the program's malloc ends in glibc's, which alone can be told to keep memory. */
bool keep_malloc_is_glibc(void);

#endif
