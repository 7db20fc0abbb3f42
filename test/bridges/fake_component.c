/* A component that promises everything and sees nothing, in an external component's place. */
#include "fake_component.h"

#include "private.h"

static const char *succeed(void)
{
	return NULL;
}

static void nothing(void)
{
}

const struct omh_memory_component omh_memory_interpose = {
	.name = "interpose",
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE,
#ifdef FAKE_SEES_TOO_LITTLE
	.sees = OMH_SEES_CALLS,
#else
	.sees = OMH_SEES_CALLS | OMH_SEES_ALLOCATOR,
#endif
	.opt_in = true,
	.open = succeed,
	.close = nothing,
	.self_test = succeed,
};

void report(void *addr, size_t length, unsigned flags)
{
	omh_hook_release(&omh_memory_interpose, (uintptr_t)addr, length, flags);
}

void lose_support(void)
{
	omh_hook_lost(&omh_memory_interpose, "the test withdrew it");
}
