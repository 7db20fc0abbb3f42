/*
 * Decides which objects need patching, and checks that libc's functions still lead to a patch.
 * Each takes the loader's lock, and gives NULL or why releases would go unseen.
 */
#ifndef OMH_SURVEY_H
#define OMH_SURVEY_H

#include "components/memory/common/calls.h"

/* Every object, and then libc's functions. */
const char *omh_survey_all(void);
/* libc again, after someone else wrote to it. */
const char *omh_survey_libc(void);
/* The object around this address, which the loader is about to start. */
const char *omh_survey_loaded(const void *address);
/* Makes a call that takes pages of patched code, and then patches whatever code is there now. */
const char *omh_survey_around(const struct omh_call *call, long *result);

#endif
