/* The MPI functions that need no wrapper. */
#ifndef OMH_KNOWN_H
#define OMH_KNOWN_H

#include <stdbool.h>

/* Whether this call neither moves a buffer of the program's nor completes the moving of one. The
 * name has C's spelling, as in MPI_Comm_rank; its letters may have either case. */
bool known_needs_no_wrapper(const char *name);

#endif
