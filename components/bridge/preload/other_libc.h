/*
 * Comes first in every file of the preload. A container with musl may inherit LD_PRELOAD, and its
 * loader stops each program if one symbol is missing. So what only glibc has is weak, and the
 * preload turns itself off where that is absent.
 */
#ifndef OMH_PRELOAD_OTHER_LIBC_H
#define OMH_PRELOAD_OTHER_LIBC_H

/* The checked variants of libc's functions are glibc's alone, and some are newer than 2.17. */
#undef _FORTIFY_SOURCE

#pragma weak dlvsym
#pragma weak malloc_trim
#pragma weak mallopt
#pragma weak on_exit

#endif
