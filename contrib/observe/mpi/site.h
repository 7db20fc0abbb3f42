/* Places in the watched program's code, in a form that omh can look up later (see symbols.h). */
#ifndef OMH_SITE_H
#define OMH_SITE_H

#include "call.h"
#include "private.h"

/* How many MPI calls this thread is inside. */
extern OMH_TLS unsigned mpi_depth;

enum site_owner {
	SITE_PROGRAM,
	SITE_BINDING, /* MPI's Fortran and C++ libraries, which call its C functions for the program
		       */
	SITE_MPI,     /* the rest of MPI, and the wrappers */
};
/* Whose file holds this address. */
enum site_owner site_owner(const void *address);

/* Inside a wrapper: where the program made the call, looking through MPI's bindings. It is a return
 * address. */
const void *site_of_call(const struct mpi_call *call);

/* The file that holds this code, or NULL, and the address as that file counts it. The name lasts
 * while the file is loaded. Takes only the lock that an unwinder takes. */
const char *site_module(const void *address, uintptr_t *offset);

#endif
