/*
 * Wrappers of the MPI calls that end the use of a buffer. They count also from a callback inside
 * another call. When it is not known whether a use has ended, as after an error,
 * it counts as ended: a finding must be true.
 */
#include <limits.h>
#include <stdlib.h>

#include "contrib/observe/check/busy.h"
#include "contrib/observe/check/state.h"
#include "persistent.h"
#include "wrap.h"

#define FEW 64

/* Requests as they were before the call, which overwrites those that it completes. */
struct requests {
	int count;
	uint64_t moment;
	word *saved, few[FEW];
};

/*
 * MPI-IO waits for requests of its own, which may share a handle with the program's (see unique.h).
 * A callback that ends in a tail call seems to come from MPI too, but does not use the PMPI_ name.
 */
static bool is_mpis_own(struct caller caller)
{
	return caller.by_pmpi && site_owner(caller.address) == SITE_MPI;
}

static void save(struct requests *requests, word count, word array, struct caller caller)
{
	requests->count = 0;
	requests->saved = requests->few;
	if (!(requests->moment = busy_moment()) || (int)count <= 0 || !array || is_mpis_own(caller))
		return;
	if ((int)count > FEW && !(requests->saved = malloc((unsigned)count * sizeof(word)))) {
		checker_fall_short("there was no memory to follow requests");
		busy_end_all();
		return;
	}
	requests->count = (int)count;
	for (int i = 0; i < requests->count; i++)
		requests->saved[i] = mpi_abi_handle(array, i);
}

/* Ends count of them: those whose indexes are listed, or else the first. */
static void end_some(struct requests *requests, int error, int count, const int *indexes)
{
	for (int i = 0; i < requests->count && (error || i < count); i++) {
		const int index = indexes && !error ? indexes[i] : i;

		/* MPI_UNDEFINED is negative in every ABI. */
		if (index >= 0 && index < requests->count &&
		    busy_end(UNTIL_COMPLETE, requests->saved[index], BUSY_ANY, requests->moment) &&
		    error)
			checker_note_gap(CHECK_GAP_ERROR);
	}
	if (requests->saved != requests->few)
		free(requests->saved);
}

/* Before the call, since another thread may be given the same handle as soon as it is free. */
static void free_request(word pointer)
{
	if (!pointer || !mpi_abi())
		return;
	persistent_forget(mpi_abi_handle(pointer, 0));
	if (busy_end(UNTIL_COMPLETE, mpi_abi_handle(pointer, 0), BUSY_ANY, busy_moment()))
		checker_note_gap(CHECK_GAP_FREED_REQUEST);
}

/* Anything is busy only if the ABI is known. */
static void end(enum mpi_until until, word handle, uintptr_t key, uint64_t moment)
{
	if (moment)
		busy_end(until, until == UNTIL_END ? handle : handle & mpi_abi()->handle_mask, key,
			 moment);
}

static word handle_at(word pointer, uint64_t moment)
{
	return moment && pointer ? mpi_abi_handle(pointer, 0) : BUSY_ANY;
}

static void end_window(word window, int error, uint64_t moment)
{
	end(UNTIL_FLUSH, window, BUSY_ANY, moment);
	end(UNTIL_FREE, window, BUSY_ANY, moment);
	if (!error)
		busy_deallocated(window, moment);
	end(UNTIL_DEALLOCATE, window, BUSY_ANY, moment);
}

#define ALL INT_MAX
#define RESULT(i) (*(const int *)a[i])
#define IF_FLAG(i, count) (RESULT(i) ? (count) : 0)
/* given is how many requests the array has. done is not looked at after an error. */
#define COMPLETES(name, count, given, array, done, indexes)                                        \
	WRAP(MPI_##name, count, struct requests requests;                                          \
	     save(&requests, given, (word)(array), caller),                                        \
	     end_some(&requests, error, error ? 0 : (done), (const int *)(indexes)))
#define NOW const uint64_t moment = busy_moment()
#define ENDS(name, count, until, handle, key)                                                      \
	WRAP(name, count, NOW, end(until, handle, key, moment))
#define FLUSHES_ALL(name, count) ENDS(MPI_##name, count, UNTIL_FLUSH, a[(count)-1], BUSY_ANY)
#define FLUSHES_TARGET(name) ENDS(MPI_##name, 2, UNTIL_FLUSH, a[1], (unsigned)a[0])
#define DETACHES(name, count, owner)                                                               \
	ENDS(MPI_##name, count, UNTIL_DETACH, owner, BUSY_ANY)                                     \
	ENDS(MPI_##name##_c, count, UNTIL_DETACH, owner, BUSY_ANY)
#define SPLIT_ENDS(name) ENDS(MPI_File_##name##_end, 3, UNTIL_END, a[0], BUSY_ANY)
/* The call overwrites the handle that it is given. */
#define FREES(name, after) WRAP(name, 1, NOW; const word handle = handle_at(a[0], moment), after)

/* clang-format off */
COMPLETES(Wait, 2, 1, a[0], ALL, NULL)
COMPLETES(Waitall, 3, a[0], a[1], ALL, NULL)
COMPLETES(Waitany, 4, a[0], a[1], 1, a[2])
COMPLETES(Waitsome, 5, a[0], a[1], RESULT(2), a[3])
COMPLETES(Test, 3, 1, a[0], IF_FLAG(1, ALL), NULL)
COMPLETES(Testall, 4, a[0], a[1], IF_FLAG(2, ALL), NULL)
COMPLETES(Testany, 5, a[0], a[1], IF_FLAG(3, 1), a[2])
COMPLETES(Testsome, 5, a[0], a[1], RESULT(2), a[3])
/* The handle is the low half of its word, and the platforms are little-endian. */
COMPLETES(Request_get_status, 3, 1, &a[0], IF_FLAG(1, ALL), NULL)
COMPLETES(Request_get_status_all, 4, a[0], a[1], IF_FLAG(2, ALL), NULL)
COMPLETES(Request_get_status_any, 5, a[0], a[1], IF_FLAG(3, 1), a[2])
COMPLETES(Request_get_status_some, 5, a[0], a[1], RESULT(2), a[3])
/* MPICH's extension returns its flag. */
WRAP(MPIX_Request_is_complete, 1, NOW, end(UNTIL_COMPLETE, a[0], BUSY_ANY, error ? moment : 0))
WRAP(MPI_Request_free, 1, free_request(a[0]), )

/* MPI_Win_sync, MPI_Win_wait and MPI_Win_test complete nothing of this process's own. */
FLUSHES_ALL(Win_fence, 2)
FLUSHES_ALL(Win_complete, 1)
FLUSHES_ALL(Win_unlock_all, 1)
FLUSHES_ALL(Win_flush_all, 1)
FLUSHES_ALL(Win_flush_local_all, 1)
FLUSHES_TARGET(Win_unlock)
FLUSHES_TARGET(Win_flush)
FLUSHES_TARGET(Win_flush_local)
ENDS(MPI_Win_detach, 2, UNTIL_FREE, a[0], a[1])
FREES(MPI_Win_free, end_window(handle, error, moment))

SPLIT_ENDS(read_all) SPLIT_ENDS(read_at_all) SPLIT_ENDS(read_ordered)
SPLIT_ENDS(write_all) SPLIT_ENDS(write_at_all) SPLIT_ENDS(write_ordered)

DETACHES(Buffer_detach, 2, 0)
DETACHES(Comm_detach_buffer, 3, a[0])
DETACHES(Session_detach_buffer, 3, a[0])
FREES(MPI_Comm_free, end(UNTIL_DETACH, handle, BUSY_ANY, moment))
FREES(MPI_Comm_disconnect, end(UNTIL_DETACH, handle, BUSY_ANY, moment))
	/* clang-format on */
