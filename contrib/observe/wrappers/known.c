#include "known.h"

#include <fnmatch.h>
#include <stddef.h>

/*
 * As of MPI 5.0, with the extensions of Open MPI 5 and MPICH 5. A whole family is listed only where
 * no later member could move data. test/check/coverage.sh compares this with each mpi.h.
 */
static const char *const patterns[] = {
	/* Objects, and questions about them. */
	"MPI?(X)_@(Type|Info|Group|Op|Errhandler|Error|Status|Keyval|Attr|Abi|Aint|T|Query)_*",
	"MPI?(X)_*_@(c2f|f2c|toint|fromint|errhandler|errhandler_x|attr|keyval|name|info)",
	"MPI_@(Add|Remove)_error_*",
	"MPI_@(Cart|Cartdim|Graph|Graphdims|Dist_graph|Dims|Topo|Intercomm)_*",
	"MPI_Get_@(address|count|elements|library_version|version)?(_c|_x)",
	"MPI_Comm_@(compare|create*|dup|idup|get_parent|group|rank|remote_*|size|split*|test_inter)",
	"MPI_Session_get_*",
	"MPI_@(Abort|Address|Finalized|Is_thread_main|Pcontrol|Wtick|Wtime)",
	"MPI_*@(_FN|_FN_NULL|_F90)",
	"MPIX_GPU_query_support",
	/* Local work, which has ended when the call returns. */
	"MPI_@(Pack|Unpack|Reduce_local|Register_datarep)*",
	/* MPI_Free_mem ends in free or munmap, which are seen. */
	"MPI_@(Alloc|Free)_mem",
	/* Communication with no buffer. */
	"MPI?(X)_?(I)barrier?(_init)",
	"MPI_?(I)?(m)probe",
	"MPI_@(Open_port|Close_port|Comm_accept|Comm_connect|Comm_join)",
	"MPIX_Comm_@(ack_failed|?(i)agree|failure_*|get_failed|is_revoked|revoke|?(i)shrink)",
	/* These leave a buffer in use. */
	"MPI_@(Cancel|Test_cancelled|Parrived|Pready*)",
	"MPI?(X)_Grequest_*",
	"MPI_@(Buffer_?(i)flush|@(Comm|Session)_?(i)flush_buffer)",
	"MPI_Win_@(create_dynamic|get_group|lock?(_all)|post|shared_query?(_c)|start|sync|test|wait)",
	"MPI_File_@(open|close|delete|get_*|set_*|preallocate|seek*|sync)",
	/* MPICH's streams, whose transfers have wrappers that say that they went unseen. */
	"MPIX_@(Async_*|Threadcomm_*|Comm_get_stream|Comm_test_threadcomm|*_progress_thread)",
	"MPIX_@(Stream_@(comm_create*|create|free|progress)|Wait?(all)_enqueue)",
	/* Only Fortran has these. */
	"MPI_@(Sizeof*|F_sync_reg|Status)",
};

bool known_needs_no_wrapper(const char *name)
{
	for (size_t i = 0; i < sizeof(patterns) / sizeof(*patterns); i++)
		if (!fnmatch(patterns[i], name, FNM_EXTMATCH | FNM_CASEFOLD))
			return true;
	return false;
}
