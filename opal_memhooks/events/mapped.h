/*
 * Whether a range is mapped, mostly without a system call. What is remembered is only a hint: a
 * race on it costs a system call, or leaves the error to the registrar.
 */
#ifndef OMH_MAPPED_H
#define OMH_MAPPED_H

#include "component.h"

/* The hints hold only while releases are seen. */
bool omh_is_mapped(uintptr_t start, uintptr_t end, bool trust_hints);
/* Hook context. */
void omh_mapped_forget(uintptr_t start, uintptr_t end);

#endif
