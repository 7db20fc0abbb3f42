/* What the files that read machine code need of the rest, for tests that link them alone. */
#include "components/memory/patcher/hook.h"

#include <stdlib.h>

const bool omh_patcher_numbers[512] = { [11] = true, [215] = true }; /* munmap, on both */

void omh_patcher_entry(void)
{
	abort();
}
