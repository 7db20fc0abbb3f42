/* What omh run does with each buffer that the MPI wrappers hand it. */
#include "base/trace.h"
#include "observer.h"
#include "preload.h"

void observe_start(void)
{
	preload_start();
}

void observe_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	(void)call;
	omh_trace(OMH_TRACE_BUFFER, buffer->start, buffer->bytes, buffer->access);
}
