/* What the files that read objects and machine code need of the rest, for tests that link them
 * alone.
 */
#include <errno.h>

#include "base/settings.h"
#include "components/memory/patcher/state.h"

size_t omh_page_size = 4096;
struct omh_settings omh_settings;

bool omh_list_names(const char *list, const char *object)
{
	(void)list, (void)object;
	return false;
}

bool omh_call_can_read(const void *word)
{
	return omh_syscall(SYS_rt_sigprocmask, ~0u, (uintptr_t)word, 0, 8, 0, 0) == -EINVAL;
}
