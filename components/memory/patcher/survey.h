/*
 * Decides which objects need patching, and checks that libc's functions still lead to a patch.
 * All but the last two take the loader's lock, and give NULL or why releases would go unseen.
 */
#ifndef OMH_SURVEY_H
#define OMH_SURVEY_H

#include <stdbool.h>
#include <stdint.h>

/* Every object, and then libc's functions. */
const char *omh_survey_all(void);
/* libc again, after someone else wrote to it. */
const char *omh_survey_libc(void);
/* The object around this address, which the loader is about to start. */
const char *omh_survey_loaded(const void *address);

/* Whether another hook library is between the steps of a patch. */
bool omh_survey_is_half_patched(void);
/* Whether libc's functions begin as they did at the last survey. */
bool omh_survey_is_current(void);

#endif
