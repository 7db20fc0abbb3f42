/* The MPI functions that the program's objects refer to. */
#ifndef OMH_IMPORTS_H
#define OMH_IMPORTS_H

/* Notes those that we do not know, and undoes weak references to wrappers of calls that this MPI
 * lacks. Cheap if nothing was loaded since the last time. */
void imports_review(void);

#endif
