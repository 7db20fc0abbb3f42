/* Follows the loader as it maps an object. In its thread, under its lock, with the vectors saved.
 */
#ifndef OMH_LOADING_H
#define OMH_LOADING_H

#include "components/memory/common/calls.h"
#include "object.h"

/*
 * After each mmap of the loader's that succeeded. Gives the object once all its segments are
 * mapped, which is before any of its code can run, and again whenever the loader maps some of its
 * text anew. Otherwise NULL; the process is then blind if it is mapping code that cannot be
 * followed.
 */
const struct omh_object *omh_loading_follow(const struct omh_call *call, uintptr_t address);

#endif
