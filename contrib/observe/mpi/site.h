/* Places in the watched program's code, in a form that omh can look up later (see symbols.h). */
#ifndef OMH_SITE_H
#define OMH_SITE_H

#include "observer.h"

/* Inside observe_buffer: where the program made the call, looking through MPI's own Fortran and
 * C++ bindings. It is a return address. */
const void *site_of_call(const struct mpi_call *call);

/* The file that holds this code, or NULL, and the address as that file counts it. The name lasts
 * while the file is loaded. Takes only the lock that an unwinder takes. */
const char *site_module(const void *address, uintptr_t *offset);

#endif
