/* What omh-transfer's two ranks exchange, and the watchdog that ends the job when one is stuck. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"
#include "opal_memhooks.h"

int rank, peer;
static atomic_bool advanced;

/* One thread bounds every wait, those inside MPI and the kernel too. */
static void *watchdog(void *argument)
{
	uintptr_t limit = (uintptr_t)argument;

	for (uintptr_t idle = 0; idle < limit;) {
		sleep(1);
		idle = atomic_exchange(&advanced, false) ? 0 : idle + 1;
	}
	fprintf(stderr,
		"omh-transfer: rank %d: nothing has moved for %ju s: rank %d is dead or "
		"stuck (if it is only slow, raise --timeout)\n",
		rank, (uintmax_t)limit, peer);
	_exit(EXIT_FAILURE);
}

void job_watch(uint64_t seconds)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, watchdog, (void *)(uintptr_t)seconds);
	job_require_system(!errno, "start a thread");
	pthread_detach(thread);
}

void job_advance(void)
{
	atomic_store_explicit(&advanced, true, memory_order_relaxed);
}

void job_fail(const char *format, ...)
{
	char cause[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	fflush(stdout);
	fprintf(stderr, "omh-transfer: rank %d: %s\n", rank, cause);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	_exit(EXIT_FAILURE);
}

void job_require(int error)
{
	if (error)
		job_fail("%s", omh_last_error());
}

void job_require_system(bool ok, const char *action)
{
	if (!ok)
		job_fail("cannot %s: %s", action, strerror(errno));
}

void job_swap(const void *mine, void *theirs, size_t size)
{
	MPI_Sendrecv(mine, (int)size, MPI_BYTE, peer, 0, theirs, (int)size, MPI_BYTE, peer, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
