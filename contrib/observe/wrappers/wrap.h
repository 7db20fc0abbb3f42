/* The body that every MPI wrapper has. Each argument is one word (see mpi_abi.h). */
#ifndef OMH_WRAP_H
#define OMH_WRAP_H

#include "contrib/observe/mpi/call.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/observe/mpi/site.h"

#define LIST_1(t) t a0
#define LIST_2(t) LIST_1(t), t a1
#define LIST_3(t) LIST_2(t), t a2
#define LIST_4(t) LIST_3(t), t a3
#define LIST_5(t) LIST_4(t), t a4
#define LIST_6(t) LIST_5(t), t a5
#define LIST_7(t) LIST_6(t), t a6
#define LIST_8(t) LIST_7(t), t a7
#define LIST_9(t) LIST_8(t), t a8
#define LIST_10(t) LIST_9(t), t a9
#define LIST_11(t) LIST_10(t), t a10
#define LIST_12(t) LIST_11(t), t a11
#define LIST_13(t) LIST_12(t), t a12

/* Who called a wrapper. */
struct caller {
	const void *address;
	bool by_pmpi; /* by the name that profiling libraries and Fortran's bindings use */
};

/* The function that this wrapper hides, which next remembers, or else one that fails. */
void *wrap_next(void *_Atomic *next, const char *name);

/* False for a call that MPI makes for itself, and for one that has passed a wrapper already. */
bool wrap_is_programs(struct caller caller);

/* Hands a buffer to whichever of omh run and omh check started this process. */
mpi_buffer_fn wrap_observe;

/* before and after are statements, which see a[], caller, and the result as error. */
#define WRAP_ONE(name, count, is_pmpi, before, after)                                              \
	int name(LIST_##count(word))                                                               \
	{                                                                                          \
		static void *_Atomic next;                                                         \
		int (*call)(LIST_##count(word)) = wrap_next(&next, #name);                         \
		const struct caller caller = { __builtin_return_address(0), is_pmpi };             \
		const word a[] = { LIST_##count() };                                               \
		int error;                                                                         \
                                                                                                   \
		before;                                                                            \
		mpi_depth++;                                                                       \
		error = call(LIST_##count());                                                      \
		mpi_depth--;                                                                       \
		after;                                                                             \
		(void)a, (void)caller;                                                             \
		return error;                                                                      \
	}
#define WRAP(name, count, before, after)                                                           \
	WRAP_ONE(name, count, false, before, after) WRAP_ONE(P##name, count, true, before, after)

#endif
