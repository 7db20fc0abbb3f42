/* Hints to the compiler, for the paths whose every instruction is measured. */
#ifndef OMH_HINTS_H
#define OMH_HINTS_H

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define OMH_INLINE inline __attribute__((always_inline))
/* For the rare part of a function, so that the common part need not save registers for it. */
#define OMH_OUTLINE __attribute__((noinline))

#endif
