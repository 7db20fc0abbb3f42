/* The call stacks that send and release buffers, as the numbered sites of a trace. */
#ifndef OMH_STACKS_H
#define OMH_STACKS_H

#include "contrib/observe/mpi/call.h"

/* Once, when the trace has started. Without it, no event has a site. */
void stacks_start(void);
/* Inside a wrapper. 0 if the site is unknown. */
uint16_t stacks_site_of_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer);
/* Writes the frames of the sites that are new. Takes the loader's lock, so not from a hook. */
void stacks_write(void);

#endif
