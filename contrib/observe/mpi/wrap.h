/* The body that every MPI wrapper has. Each argument is one word (see mpi_abi.h). */
#ifndef OMH_WRAP_H
#define OMH_WRAP_H

#include "mpi_abi.h"
#include "private.h"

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

/* One call can pass through both of its names, by way of another profiling library, and MPI may
 * call itself. Only the outermost counts. */
extern OMH_TLS unsigned wrap_depth;

/* The function that this wrapper hides, which next remembers, or else one that fails. */
void *wrap_next(void *_Atomic *next, const char *name);

/* Undoes weak references to wrappers of calls that this MPI lacks. Cheap if nothing was loaded. */
void wrap_unbind_missing(void);

/* before and after are statements, which see the arguments as a[], and the result as error. */
#define WRAP_ONE(name, count, before, after)                                                       \
	int name(LIST_##count(word))                                                               \
	{                                                                                          \
		static void *_Atomic next;                                                         \
		int (*call)(LIST_##count(word)) = wrap_next(&next, #name);                         \
		const word a[] = { LIST_##count() };                                               \
		int error;                                                                         \
                                                                                                   \
		before;                                                                            \
		wrap_depth++;                                                                      \
		error = call(LIST_##count());                                                      \
		wrap_depth--;                                                                      \
		after;                                                                             \
		(void)a;                                                                           \
		return error;                                                                      \
	}
/* Fortran's bindings call the PMPI_ name. */
#define WRAP(name, count, before, after)                                                           \
	WRAP_ONE(name, count, before, after) WRAP_ONE(P##name, count, before, after)

#endif
