/* Which file an exec would run, and whether that would take a preload. The loader skips a preload
 * that it cannot use, often in silence. All of this is async-signal-safe. */
#ifndef OMH_JOB_PROGRAM_H
#define OMH_JOB_PROGRAM_H

#include <limits.h>

/* What a closing line says before the obstacle. */
#define PROGRAM_LACKS_PRELOAD "%.100s runs without our library"

extern const char program_is_32_bit[]; /* one of the obstacles */

/* 0 if the file can be run, or an errno. */
int program_check(const char *path);
/* The file that execvp would choose. 0 or an errno. */
int program_find(const char *name, char path[static PATH_MAX]);
/* Why the program would take no preload, and what to do; or NULL. A script's path becomes its
 * interpreter's. */
const char *program_obstacle(char path[static PATH_MAX]);

#endif
