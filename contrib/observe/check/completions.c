/*
 * Wrappers of the MPI calls that end the use of a buffer. When it is not known whether a use has
 * ended, as after an error or MPI_Request_free, it counts as ended: a finding must be true.
 */
#include <stdlib.h>

#include "checker.h"
#include "contrib/observe/mpi/wrap.h"

#define FEW 64

/* Requests as they were before the call, which overwrites those that it completes. */
struct requests {
	int count;
	word *saved, few[FEW];
};

static void save(struct requests *requests, word count, word array)
{
	requests->count = 0;
	requests->saved = requests->few;
	if (wrap_depth || !busy_any() || (int)count <= 0 || !array)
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
		if (index >= 0 && index < requests->count)
			busy_end(UNTIL_COMPLETE, requests->saved[index], 0);
	}
	if (requests->saved != requests->few)
		free(requests->saved);
}

static void end_window(enum mpi_until until, word window, word start)
{
	if (!wrap_depth && busy_any())
		busy_end(until, window & mpi_abi()->handle_mask, start);
}

static void free_window(word pointer)
{
	if (!busy_any() || !pointer)
		return;
	end_window(UNTIL_FLUSH, mpi_abi_handle(pointer, 0), 0);
	end_window(UNTIL_FREE, mpi_abi_handle(pointer, 0), 0);
}

static void finalize(void)
{
	checker_learn();
	checker_fall_short(mpi_unseen());
	busy_end_all();
}

#define ALL INT_MAX
#define RESULT(i) (*(const int *)a[i])
#define IF_FLAG(i, count) (RESULT(i) ? (count) : 0)
/* given is how many requests the array has. done is not looked at after an error. */
#define COMPLETES(name, count, given, array, done, indexes)                                        \
	WRAP(MPI_##name, count, struct requests requests;                                          \
	     save(&requests, given, (word)(array)),                                                \
	     end_some(&requests, error, error ? 0 : (done), (const int *)(indexes)))
#define FLUSHES(name, count) WRAP(MPI_##name, count, , end_window(UNTIL_FLUSH, a[(count)-1], 0))

/* clang-format off */
COMPLETES(Wait, 2, 1, a[0], ALL, NULL)
COMPLETES(Waitall, 3, a[0], a[1], ALL, NULL)
COMPLETES(Waitany, 4, a[0], a[1], 1, a[2])
COMPLETES(Waitsome, 5, a[0], a[1], RESULT(2), a[3])
COMPLETES(Test, 3, 1, a[0], IF_FLAG(1, ALL), NULL)
COMPLETES(Testall, 4, a[0], a[1], IF_FLAG(2, ALL), NULL)
COMPLETES(Testany, 5, a[0], a[1], IF_FLAG(3, 1), a[2])
COMPLETES(Testsome, 5, a[0], a[1], RESULT(2), a[3])
COMPLETES(Request_free, 1, 1, a[0], ALL, NULL)
/* The handle is the low half of its word, and the platforms are little-endian. */
COMPLETES(Request_get_status, 3, 1, &a[0], IF_FLAG(1, ALL), NULL)
COMPLETES(Request_get_status_all, 4, a[0], a[1], IF_FLAG(2, ALL), NULL)
COMPLETES(Request_get_status_any, 5, a[0], a[1], IF_FLAG(3, 1), a[2])
COMPLETES(Request_get_status_some, 5, a[0], a[1], RESULT(2), a[3])

FLUSHES(Win_fence, 2)
FLUSHES(Win_complete, 1)
FLUSHES(Win_unlock, 2)
FLUSHES(Win_unlock_all, 1)
FLUSHES(Win_flush, 2)
FLUSHES(Win_flush_all, 1)
FLUSHES(Win_flush_local, 2)
FLUSHES(Win_flush_local_all, 1)
WRAP(MPI_Win_detach, 2, end_window(UNTIL_FREE, a[0], a[1]), )
WRAP(MPI_Win_free, 1, free_window(a[0]), )

/* One spare word does no harm to a function that takes none. */
WRAP(MPI_Finalize, 1, finalize(), )
WRAP(MPI_Session_finalize, 1, busy_end_all(), )
/* clang-format on */
