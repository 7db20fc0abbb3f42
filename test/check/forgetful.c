/*
 * A preload that makes any MPI behave as if it had a cache with no hooks for madvise: after a
 * buffer has been sent and its pages dropped with syscall(), it goes on sending the old bytes. It
 * is a model, for the verdicts of omh doctor --mpi, and it is cured in a rank that has
 * OMH_STRICT=1.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define LARGE 16384

static char copy[4 << 20];
static const void *cached;
static int is_stale;

int MPI_Ssend(const void *buffer, int count, uintptr_t type, int peer, int tag, uintptr_t comm)
{
	__typeof__(MPI_Ssend) *next = dlsym(RTLD_NEXT, "MPI_Ssend");
	const char *strict = getenv("OMH_STRICT");

	if (count >= LARGE) {
		if (is_stale && buffer == cached && !(strict && *strict == '1'))
			buffer = copy;
		else
			memcpy(copy, cached = buffer, (size_t)count);
		is_stale = 0;
	}
	return next(buffer, count, type, peer, tag, comm);
}

long syscall(long number, ...)
{
	long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long a[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);
	is_stale |= number == SYS_madvise && (const void *)a[0] == cached && a[2] == MADV_DONTNEED;
	return next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
