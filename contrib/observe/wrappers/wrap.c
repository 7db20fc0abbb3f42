#include "wrap.h"

#include "contrib/observe/check/checker.h"
#include "contrib/observe/run/record.h"

#define MPI_FAILURE 16 /* in no ABI a success */

static int fail(void)
{
	return MPI_FAILURE;
}

void *wrap_next(void *_Atomic *next, const char *name)
{
	void *function = atomic_load(next);

	if (function)
		return function;
	function = mpi_abi_find(name);
	if (!function) {
		omh_warn(name, "the program calls it, but has loaded no library that has it");
		return (void *)fail;
	}
	atomic_store(next, function);
	return function;
}

bool wrap_is_programs(struct caller caller)
{
	const enum site_owner owner = site_owner(caller.address);

	/*
	 * MPI may finish its own requests without a call that we see, so they are never followed.
	 * Inside a wrapper, a PMPI_ name is a profiling library passing the same call on, unless
	 * it comes from a binding: then a callback of the program's has made it.
	 */
	if (owner == SITE_MPI || (owner == SITE_PROGRAM && caller.by_pmpi && mpi_depth))
		return false;
	record_start();
	checker_start();
	return true;
}

void wrap_observe(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	record_buffer(call, buffer);
	checker_buffer(call, buffer);
}
