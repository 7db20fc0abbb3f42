/*
 * Whether a range is mapped, mostly without a system call. What is remembered is only a hint: a
 * race on it costs a system call, or leaves the error to the registrar.
 */
#ifndef OMH_MAPPED_H
#define OMH_MAPPED_H

#include "component.h"

/* -EFAULT unless all of these pages are mapped. */
int omh_mapped_check(const char *function, uintptr_t start, uintptr_t end);
/* Hook context. */
void omh_mapped_forget(uintptr_t start, uintptr_t end);

#endif
