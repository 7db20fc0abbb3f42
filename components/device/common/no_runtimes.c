/* Stands for runtimes.c in the core, on a platform that none of the GPU runtimes supports. */
#include "private.h"

bool omh_runtimes_own(uintptr_t start, uintptr_t end, uint64_t files)
{
	(void)start, (void)end, (void)files;
	return false;
}
