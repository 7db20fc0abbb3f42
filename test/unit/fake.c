/* Memory components and pause points that a test controls. */
#include "fake.h"

struct fake fake;

static const char *open_any(void)
{
	fake.opens++;
	return NULL;
}

static const char *open_full(void)
{
	return fake.full_declines ? fake.full_declines : open_any();
}

static const char *open_kernel(void)
{
	return fake.kernel_declines ? fake.kernel_declines : open_any();
}

static void close_any(void)
{
	fake.closes++;
}

static const char *pass(void)
{
	return NULL;
}

static const char *test_full(void)
{
	omh_probe_arm(4096, 4096);
	/* Another component's event proves nothing about this one. */
	omh_hook_release(fake.full_is_silent ? &fake_calls : &fake_full, 4096, 4096, 0);
	return omh_probe_seen() ? NULL : "it stayed silent";
}

static bool admit(uintptr_t start, size_t length)
{
	return start && length && !fake.refuses;
}

static void settle(uintptr_t start, size_t length)
{
	(void)start, (void)length;
	if (fake.on_settle)
		fake.on_settle();
}

#ifdef OMH_PAUSE_POINTS
void omh_pause(enum omh_pause_point point)
{
	void (*const action)(void) = point == fake.pause_point && fake.on_pause
					     ? atomic_exchange(&fake.on_pause, NULL)
					     : NULL;

	if (action)
		action();
}
#endif

#define BEFORE (OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE)
#define LIBC (OMH_SEES_CALLS | OMH_SEES_ALLOCATOR)

struct omh_memory_component fake_full = {
	.name = "full",
	.version = "1.2",
	.priority = 40,
	.support = BEFORE | OMH_SUPPORT_ALLOC,
	.sees = LIBC | OMH_SEES_CODE,
	.checkpointable = true,
	.open = open_full,
	.close = close_any,
	.self_test = test_full,
	.admit = admit,
};

struct omh_memory_component fake_calls = {
	.name = "calls",
	.priority = 30,
	.support = BEFORE,
	.sees = OMH_SEES_CALLS | OMH_SEES_CODE,
	.open = open_any,
	.close = close_any,
	.self_test = pass,
};

struct omh_memory_component fake_heap = {
	.name = "heap",
	.priority = 25,
	.support = BEFORE,
	.sees = OMH_SEES_ALLOCATOR,
	.open = open_any,
	.close = close_any,
	.self_test = pass,
};

struct omh_memory_component fake_kernel = {
	.name = "kernel",
	.priority = 20,
	.support = OMH_SUPPORT_RELEASE,
	.sees = LIBC | OMH_SEES_KERNEL,
	.opt_in = true,
	.open = open_kernel,
	.close = close_any,
	.self_test = pass,
	.settle = settle,
};

const struct omh_component_entry omh_component_table[] = {
	{ .name = "calls", .component = &fake_calls },
	{ .name = "absent" },
	{ .name = "full", .component = &fake_full },
	{ .name = "heap", .component = &fake_heap },
	{ .name = "kernel", .component = &fake_kernel },
	{ 0 },
};
