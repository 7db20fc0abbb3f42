/*
 * Has each object patched or calls it blind, and checks that libc's functions still lead to a
 * patch. Each takes the loader's lock, and gives NULL or why libc's own releases would go unseen.
 */
#ifndef OMH_SURVEY_H
#define OMH_SURVEY_H

#include "components/memory/common/calls.h"
#include "object.h"

/* Every object, libc's functions, and the rest of the process. If all is well the hooks are open.
 */
const char *omh_survey_open(void);
/* libc again, after someone else wrote to it. */
const char *omh_survey_libc(void);
/* One that the loader has just mapped. */
const char *omh_survey_loaded(const struct omh_object *object);
/* Makes a call that takes pages of patched code, and then patches whatever code is there now. */
const char *omh_survey_around(const struct omh_call *call, long *result);

#endif
