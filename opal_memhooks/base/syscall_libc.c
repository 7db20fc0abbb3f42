/* For a processor with no folder in arch: nothing hooks libc's syscall() there. */
#include "private.h"

#include <errno.h>
#include <unistd.h>

long omh_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
		 uintptr_t f)
{
	const int saved = errno;
	long result = syscall(number, a, b, c, d, e, f);

	if (result == -1)
		result = -errno;
	errno = saved;
	return result;
}
