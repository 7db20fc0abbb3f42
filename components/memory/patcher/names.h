/* What is known of an object without reading its code. Under the loader's lock. */
#ifndef OMH_NAMES_H
#define OMH_NAMES_H

#include "object.h"

/* Its file's name without the folder. */
const char *omh_name_of(const struct omh_object *object);
/* NULL, or why its code must not be decoded or patched. */
const char *omh_name_forbids_survey(const struct omh_object *object);

#endif
