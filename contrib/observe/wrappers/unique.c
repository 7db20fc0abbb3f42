#include "unique.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/observe/check/busy.h"
#include "contrib/observe/mpi/site.h"

static int (*test)(word request, int *flag, void *status);
static int (*start)(int (*query)(void *state, void *status), int (*forget)(void *state),
		    int (*cancel)(void *state, int is_complete), void *state, word *request);
static int (*complete)(word request);

static void find_calls(void)
{
	test = mpi_abi_find("PMPI_Test");
	start = mpi_abi_find("PMPI_Grequest_start");
	complete = mpi_abi_find("PMPI_Grequest_complete");
}

static int query(void *state, void *status)
{
	memcpy(status, state, mpi_abi()->status_size);
	return 0;
}

static int forget(void *state)
{
	free(state);
	return 0;
}

static int cancel(void *state, int is_complete)
{
	(void)state, (void)is_complete;
	return 0;
}

void unique_make(word pointer)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	word handle = mpi_abi_handle(pointer, 0);
	int is_complete = 0;
	void *status;

	if (!busy_has_request(handle))
		return;
	pthread_once(&once, find_calls);
	if (!test || !start || !complete || !(status = calloc(1, mpi_abi()->status_size)))
		return;
	mpi_depth++;
	/* The test makes the program's handle null, which serves if no other can be had. */
	handle = 0;
	if (!test(pointer, &is_complete, status) && is_complete &&
	    !start(query, forget, cancel, status, &handle)) {
		complete(handle);
		memcpy((void *)pointer, &handle,
		       mpi_abi()->handle_mask == UINT32_MAX ? sizeof(uint32_t) : sizeof(word));
	} else {
		free(status);
	}
	mpi_depth--;
}
