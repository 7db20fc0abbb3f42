/* What the interposing libraries share, besides owned.h. Private to one build. */
#ifndef OMH_INTERPOSE_H
#define OMH_INTERPOSE_H

#include <dlfcn.h>

#include "private.h"

#define OMH_EXPORT __attribute__((visibility("default")))

/* A static archive leaves libc's names alone, for a static program has no next definition. */
#ifdef PIC
#define OMH_INTERPOSES(name) __asm__(#name) OMH_EXPORT
#else
#define OMH_INTERPOSES(name) __attribute__((unused))
#endif

/* The innermost interposed function that this thread is in. */
enum omh_context {
	OMH_IN_PROGRAM,
	OMH_IN_CALL,   /* munmap or its kin */
	OMH_IN_MALLOC, /* the malloc family, whose block has an event of its own */
};
OMH_EXPORT extern OMH_TLS enum omh_context omh_interpose_context;

/* Told of the calls that have no event: an munmap of nothing, an mmap that failed. */
typedef void omh_futile_fn(bool is_release, void *addr, size_t length);
OMH_EXPORT extern omh_futile_fn *_Atomic omh_interpose_futile;

/* The definition that the program itself calls, however this library was loaded. */
static inline void *omh_global_symbol(const char *name)
{
	void *program = dlopen(NULL, RTLD_LAZY);
	void *symbol = program ? dlsym(program, name) : NULL;

	if (program)
		dlclose(program);
	return symbol;
}

/* Between the files of the interpose library. */
extern const struct omh_memory_component omh_memory_interpose OMH_EXPORT;
extern _Atomic bool omh_interpose_is_open;
/* Some code now binds straight to libc. */
void omh_interpose_bypassed(void);
/* A child of fork may now lack some of its parent's mappings. */
extern _Atomic bool omh_interpose_saw_dontfork;

#endif
