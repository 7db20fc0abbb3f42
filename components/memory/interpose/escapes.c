/* The calls after which memory can be released with no symbol of ours involved. */
#include <pthread.h>

#include "components/memory/common/owned.h"
#include "interpose.h"

typedef void *dlopen_fn(const char *file, int flags);
typedef void *dlmopen_fn(Lmid_t space, const char *file, int flags);

/* Each notes an escape, and gives the function to go on to. */
dlopen_fn *omh_before_dlopen(const char *file, int flags);
dlopen_fn *omh_before_dlopen(const char *file, int flags)
{
	dlopen_fn *const next = dlsym(RTLD_NEXT, "dlopen");

	if (file && flags & RTLD_DEEPBIND)
		omh_interpose_bypassed();
	return next;
}

dlmopen_fn *omh_before_dlmopen(Lmid_t space, const char *file, int flags);
dlmopen_fn *omh_before_dlmopen(Lmid_t space, const char *file, int flags)
{
	dlmopen_fn *const next = dlsym(RTLD_NEXT, "dlmopen");

	(void)file;
	if (space != LM_ID_BASE || flags & RTLD_DEEPBIND)
		omh_interpose_bypassed();
	return next;
}

/* The loader takes the search path from its caller's address, so these must jump, not call. */
#ifndef __powerpc64__ /* whose compilers cannot: see arch/ppc64le */
#ifdef __clang__
#define JUMPS
#define JUMP __attribute__((musttail)) return
#else
#define JUMPS                                                                                      \
	__attribute__((optimize("O2", "optimize-sibling-calls"), no_instrument_function,           \
		       no_sanitize_thread))
#define JUMP return
#endif

void *omh_symbol_dlopen(const char *file, int flags) OMH_INTERPOSES(dlopen);
JUMPS void *omh_symbol_dlopen(const char *file, int flags)
{
	JUMP omh_before_dlopen(file, flags)(file, flags);
}

void *omh_symbol_dlmopen(Lmid_t space, const char *file, int flags) OMH_INTERPOSES(dlmopen);
JUMPS void *omh_symbol_dlmopen(Lmid_t space, const char *file, int flags)
{
	JUMP omh_before_dlmopen(space, file, flags)(space, file, flags);
}
#endif

/* Older glibcs discard the pages of a thread's stack at its exit, even of a stack given to them. */
int omh_symbol_setstack(pthread_attr_t *attr, void *stack, size_t size)
	OMH_INTERPOSES(pthread_attr_setstack);
int omh_symbol_setstack(pthread_attr_t *attr, void *stack, size_t size)
{
	int (*const next)(pthread_attr_t *, void *, size_t) =
		dlsym(RTLD_NEXT, "pthread_attr_setstack");

	if (omh_owned_remove((uintptr_t)stack, size) && omh_interpose_is_open)
		omh_hook_release(&omh_memory_interpose, (uintptr_t)stack, size,
				 OMH_EVENT_PRECAUTION);
	return next(attr, stack, size);
}
