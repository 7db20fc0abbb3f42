/*
 * userfaultfd's events on the mappings that hold cached regions. It sees what bypasses libc, but
 * late, and only in anonymous private memory, so it declines the rest. The kernel sends no event
 * for mprotect, MADV_GUARD_INSTALL or shmat(SHM_REMAP), and none when an madvise has ended.
 * This file is the component's table: it opens once the process needs a guard, and runs in each
 * get.
 */
#include "config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "around.h"
#include "backport.h"
#include "monitor.h"
#include "private.h"
#include "watches.h"

enum {
	SETTLE_SPINS = 20,
	SETTLE_TRIES = 200,
	SELF_TEST_TRIES = 200000
};

enum {
	USUAL_MAPPING_LIMIT = 65530
};

extern const struct omh_memory_component omh_memory_uffd;

static _Atomic bool lost, crowded;
static _Atomic size_t admissions;
static size_t mapping_limit;
/* They differ while a thread is adding a watch. */
static _Atomic unsigned long watches_begun, watches_ended;

#define CLOSED_BY_HOST "the program closed the library's userfaultfd"
#define COPIES_UNSEEN                                                                              \
	"this kernel lets an unseen mprotect replace pinned pages (Linux 5.19 does not)"

/* No event tells of that, so the guard is of no use to a blind process there. */
static bool misses_copies(void)
{
	return omh_call_pins_are_copied && omh_hook_is_blind();
}

static void lose(const char *why)
{
	if (atomic_exchange(&lost, true))
		return;
	omh_uffd_watches_all = false;
	omh_hook_lost(&omh_memory_uffd, why);
	omh_monitor_stop();
}

/* Whether there came a moment with no event pending. Those before it are then reported. */
static bool becomes_quiet(int tries)
{
	for (int i = 0; i < tries; i++) {
		enum omh_uffd_state state;

		if (i >= SETTLE_SPINS)
			omh_uffd_pause();
		state = omh_uffd_state(omh_uffd_number());
		if (state == OMH_UFFD_QUIET) {
			omh_monitor_catch_up();
			return true;
		}
		if (state == OMH_UFFD_GONE) {
			lose(CLOSED_BY_HOST);
			break;
		}
	}
	return false;
}

static void distrust(uintptr_t start, size_t length)
{
	omh_hook_release_end(omh_hook_release_begin_lean(start, length, OMH_EVENT_PRECAUTION));
}

/* Pairs with watch_anew(): all sequentially consistent, and read as a sequence lock is. */
static bool has_old_watch(uintptr_t start, size_t length)
{
	const unsigned long ended = watches_ended;

	return omh_uffd_is_watched(start, length) && watches_begun == ended;
}

/*
 * An madvise waits for its event to be read before any page goes. But an munmap frees the address
 * first, and another thread can map it again meanwhile. That new mapping is not watched, so pages
 * that still are have nothing to do with the events that are pending.
 */
static void uffd_settle(uintptr_t start, size_t length)
{
	const bool asks = length != SIZE_MAX && omh_uffd_can_ask();

	if (becomes_quiet(asks || !length ? 1 : SETTLE_TRIES))
		return;
	for (int tries = 0; asks && tries < SETTLE_TRIES; tries++) {
		if (has_old_watch(start, length)) {
			omh_monitor_catch_up();
			return;
		}
		if (!omh_uffd_is_watched(start, length))
			break;
		omh_uffd_pause();
	}
	/* Other threads can keep an event pending for ever. A miss is better than no answer. */
	distrust(start, length);
	omh_monitor_catch_up();
}

/*
 * With a length of SIZE_MAX it watches everything. The new watch must not vouch for regions of an
 * earlier mapping whose event is still unread.
 */
static bool watch_anew(int fd, uintptr_t start, size_t length)
{
	bool watched = true;

	if (!omh_uffd_hold_bounds())
		return false;
	watches_begun++;
	if (length == SIZE_MAX)
		omh_uffd_watch_everything(fd);
	else
		watched = omh_uffd_watch_mappings(fd, &start, &length);
	omh_uffd_free_bounds();
	if (watched && !becomes_quiet(SETTLE_SPINS))
		distrust(start, length);
	watches_ended++;
	return watched;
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
		lose(CLOSED_BY_HOST);
	else if (misses_copies())
		lose(COPIES_UNSEEN);
	return !lost && !is_crowded() &&
	       (omh_uffd_watch_again(fd, start, length) || watch_anew(fd, start, length)) &&
	       !omh_spans_overlap(&omh_uffd_barred, start, start + length);
}

/* A subscriber does not say which memory it cares about. */
static void uffd_listen(unsigned audience)
{
	const bool all = audience & OMH_AUDIENCE_SUBSCRIBER && !lost;

	if (!atomic_exchange(&omh_uffd_watches_all, all) && all)
		omh_uffd_watches_all = watch_anew(omh_uffd_descriptor(), 0, SIZE_MAX);
}

static const char *uffd_open(void)
{
	const char *why;

	omh_call_study_kernel();
	why = misses_copies() ? COPIES_UNSEEN : omh_uffd_open();
	if (why)
		return why;
	lost = crowded = false;
	omh_spans_clear(&omh_uffd_barred);
	admissions = watches_begun = watches_ended = 0;
	mapping_limit = read_mapping_limit();
	if (omh_uffd_state(omh_uffd_number()) != OMH_UFFD_QUIET)
		why = "userfaultfd cannot tell whether an event is pending";
	else if (!omh_os_is_at_least(5, 15) && !omh_uffd_counts_events(omh_uffd_number()))
		why = OMH_UFFD_TOO_OLD;
	else
		why = omh_monitor_start(&omh_memory_uffd, omh_uffd_number());
	if (why)
		omh_uffd_close();
	else
		omh_call_guard = &omh_uffd_around_calls;
	return why;
}

static void uffd_close(void)
{
	omh_uffd_watches_all = false;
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

/* The descriptor still names the parent's memory. */
static void uffd_forked(void)
{
	omh_uffd_around_forked();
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
	.listen = uffd_listen,
	.forked = uffd_forked,
};
