/* Whether a hook may call backtrace(). */
#ifndef OMH_JIT_H
#define OMH_JIT_H

#include <stdbool.h>

/* Hook context. If begin says yes, unwind and then call end. */
bool unwind_begin(void);
void unwind_end(void);

#endif
