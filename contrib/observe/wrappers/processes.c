/* Wrappers of the calls that start and end MPI in this process, and that start other processes. */
#include "contrib/observe/check/checker.h"
#include "contrib/observe/run/record.h"
#include "imports.h"
#include "wrap.h"

static void starting(struct caller caller)
{
	if (!wrap_is_programs(caller))
		return;
	mpi_note_init();
	imports_review();
	/* An MPI that we do not know is named even if it is given no buffer. */
	mpi_abi();
}

static void started(struct caller caller, int error)
{
	if (!error && wrap_is_programs(caller))
		checker_mpi_started();
}

static void ending(struct caller caller)
{
	if (!wrap_is_programs(caller))
		return;
	imports_review();
	if (mpi_depth)
		mpi_note_unseen("an MPI call never returned, as after longjmp or an exception");
}

static void ended(struct caller caller)
{
	if (wrap_is_programs(caller))
		checker_mpi_ended();
}

/* a is the root, the parents' communicator and the new one. The root speaks for all parents. */
static void spawned(const word *a, struct caller caller, int error)
{
	const struct mpi_abi *mpi = mpi_abi();
	int rank, children;

	if (error || !mpi || !wrap_is_programs(caller) || mpi->comm_rank(a[1], &rank) ||
	    rank != (int)a[0] || mpi->comm_remote_size(mpi_abi_handle(a[2], 0), &children))
		return;
	record_spawned();
	checker_spawned((unsigned)children);
}

/* clang-format off */
WRAP(MPI_Init, 2, starting(caller), started(caller, error))
WRAP(MPI_Init_thread, 4, starting(caller), started(caller, error))
WRAP(MPI_Session_init, 3, starting(caller), started(caller, error))
/* What a library that is loaded late asks. C++ bindings ask before main, so it starts nothing. */
WRAP(MPI_Initialized, 1, imports_review(), )
/* One spare word does no harm to a function that takes none. */
WRAP(MPI_Finalize, 1, ending(caller), ended(caller))
WRAP(MPI_Session_finalize, 1, ending(caller), ended(caller))
WRAP(MPI_Comm_spawn, 8, , spawned(a + 4, caller, error))
WRAP(MPI_Comm_spawn_multiple, 9, , spawned(a + 5, caller, error))
/* clang-format on */
