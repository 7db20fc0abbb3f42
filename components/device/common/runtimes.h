/*
 * The GPU runtimes of the process, bound by name at run time. This part is built into the core as
 * well as the add-on, so that a host cache knows their memory in any program.
 */
#ifndef OMH_RUNTIMES_H
#define OMH_RUNTIMES_H

#include "private.h"

/* A vendor lists its calls once, as X(name, parameters). Each gives 0 or a code of the vendor's. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define OMH_CALL_POINTER(name, parameters) int(*name) parameters;
#define OMH_CALL_NAME(name, parameters) #name,
#define OMH_CALLS_MAX 48

/* Of one vendor. */
#define OMH_GPUS_MAX 64

enum {
	OMH_OWNER_NONE = -1,
	OMH_OWNER_ASLEEP = -2, /* the program has not initialised the runtime */
};

struct omh_runtime {
	const char *library;
	const char *const *names; /* ended by NULL */
	size_t essential;	  /* any call after this many may be missing */
	void *calls;		  /* a pointer for each name */
	/* The ordinal of the GPU that addr belongs to. It never initialises the runtime. Host
	 * memory that a runtime has pinned stays the host's, since libc releases its pages. */
	int (*owner)(const void *addr);
	/* Optional: told the file name of each object that the process has loaded. */
	void (*notice)(const char *name);

	_Atomic bool is_bound, is_awake, is_inherited;
};

extern struct omh_runtime omh_cuda_runtime, omh_rocm_runtime, omh_ze_runtime;

/* flags are dlopen's. -ENOENT with the cause in dlerror(), or -ENOTSUP with the call in *lacks. */
int omh_runtime_bind(struct omh_runtime *runtime, int flags, const char **lacks);
/* Binds those that the program has loaded. */
void omh_runtimes_look(void);
/* Asks the bound ones. NULL if none owns addr. */
struct omh_runtime *omh_runtimes_find(const void *addr, int *ordinal);

#endif
