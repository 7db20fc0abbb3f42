/*
 * userfaultfd's events on the mappings that hold cached regions. It sees what bypasses libc, but
 * late, and only in anonymous private memory, so it declines the rest. The kernel sends no event
 * for MADV_GUARD_INSTALL or shmat(SHM_REMAP), and none when an madvise has ended.
 */
#include "config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "component.h"
#include "components/memory/common/calls.h"
#include "components/memory/common/maps.h"
#include "monitor.h"
#include "watches.h"

enum {
	SETTLE_SPINS = 20,
	SETTLE_TRIES = 200,
	SELF_TEST_TRIES = 200000
};

enum {
	USUAL_MAPPING_LIMIT = 65530
};

static _Atomic bool lost, is_child, crowded;
static _Atomic size_t admissions;
static size_t mapping_limit;

static void lose(void)
{
	if (atomic_exchange(&lost, true))
		return;
	omh_hook_lost(&omh_memory_uffd,
		      is_child
			      ? "userfaultfd's watches do not survive fork (to cache in the child, "
				"call omh_finalize and omh_init there)"
			      : "the program closed the library's userfaultfd");
	omh_monitor_stop();
}

static void uffd_settle(void)
{
	for (int tries = 0; tries < SETTLE_TRIES; tries++) {
		enum omh_uffd_state state = omh_uffd_state(omh_uffd_number());

		if (state == OMH_UFFD_QUIET) {
			omh_monitor_catch_up();
			return;
		}
		if (state == OMH_UFFD_GONE) {
			lose();
			break;
		}
		if (tries >= SETTLE_SPINS)
			omh_uffd_pause();
	}
	/* Other threads can keep an event pending for ever. A miss is better than no answer. */
	omh_hook_doubt();
}

static size_t read_mapping_limit(void)
{
	char text[32] = "";
	int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
	bool known = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

	if (fd >= 0)
		close(fd);
	return known ? strtoul(text, NULL, 10) : USUAL_MAPPING_LIMIT;
}

static bool count_down(const struct omh_mapping *mapping, void *left)
{
	(void)mapping;
	return --*(size_t *)left;
}

/*
 * A watched mapping merges with no later neighbour, so each admission can cost the host two of the
 * mappings that the kernel allows it. We stop at half of them, and count only now and then.
 */
static bool is_crowded(void)
{
	if (++admissions % (mapping_limit / 32 + 1) == 0) {
		size_t left = mapping_limit / 2 + 1;

		omh_maps_walk(0, count_down, &left);
		crowded = !left;
	}
	return crowded;
}

static bool uffd_admit(uintptr_t start, size_t length)
{
	int fd = omh_uffd_descriptor();

	if (fd < 0)
		lose();
	return !lost && !is_crowded() && omh_uffd_watch_mappings(fd, start, length);
}

/* Before 5.15 the kernel kept a flag in place of a count, and any one event's reading cleared it.
 */
static bool counts_pending_events(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "5.15") >= 0;
}

static const char *uffd_open(void)
{
	const char *why = counts_pending_events() ? omh_uffd_open() : "it needs Linux 5.15";

	if (why)
		return why;
	lost = is_child = crowded = false;
	admissions = 0;
	mapping_limit = read_mapping_limit();
	if (omh_uffd_state(omh_uffd_number()) != OMH_UFFD_QUIET)
		why = "userfaultfd cannot tell whether an event is pending";
	else
		why = omh_monitor_start(omh_uffd_number());
	if (why)
		omh_uffd_close();
	else
		omh_call_lift = omh_uffd_lift;
	return why;
}

static void uffd_close(void)
{
	omh_call_lift = NULL;
	omh_monitor_stop();
	omh_uffd_close();
	omh_monitor_join();
}

static const char *uffd_self_test(void)
{
	size_t page = omh_page_size;
	void *probe = omh_os_map(page);

	if (!probe)
		return "there is no memory for the self-test";
	bool watched = uffd_admit((uintptr_t)probe, page);

	omh_probe_arm((uintptr_t)probe, page);
	omh_syscall(SYS_munmap, (uintptr_t)probe, page, 0, 0, 0, 0);
	if (!watched)
		return "cannot find mappings to watch (is /proc mounted?)";
	for (int tries = 0; tries < SELF_TEST_TRIES; tries++) {
		if (omh_probe_seen())
			return NULL;
		omh_uffd_pause();
	}
	return "userfaultfd sent no event for an munmap";
}

/* The descriptor still names the parent's memory. The loss is told only if the child caches. */
static void uffd_forked(void)
{
	is_child = true;
	omh_uffd_close();
	omh_monitor_forget();
}

const struct omh_memory_component omh_memory_uffd = {
	.name = "uffd",
	.version = PACKAGE_VERSION,
	.priority = 20,
	.support = OMH_SUPPORT_RELEASE,
	.sees = OMH_SEES_CALLS | OMH_SEES_ALLOCATOR | OMH_SEES_KERNEL,
	.opt_in = true,
	.open = uffd_open,
	.close = uffd_close,
	.self_test = uffd_self_test,
	.admit = uffd_admit,
	.settle = uffd_settle,
	.forked = uffd_forked,
};
