/*
 * The library's two threads for userfaultfd, and their starting and stopping.
 * A thread that releases watched memory sleeps, perhaps under malloc's locks, until its event is
 * read. So the reader waits for nothing else: it only marks the caches. Subscribers, which might
 * block or release memory themselves, are called by a second thread, the notifier.
 */
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitor.h"
#include "private.h"
#include "watches.h"

enum {
	CALL_CLOSE_RANGE = 436,
	CLOSE_UNSHARE = 2
}; /* older headers lack them */
enum {
	QUEUE_SIZE = 1024,
	BATCH = 16,
	DRAIN_MS = 5000
};

static const struct omh_memory_component *component;
static int descriptor;
static bool has_reader, has_notifier, reader_is_isolated;
static sem_t started;
static _Atomic uint32_t news;
static _Atomic bool finished;

/* A watched page. Unmapping it stops the reader, whatever the host has done to descriptors. */
static uintptr_t doorbell;
static _Atomic bool rung;

/* Odd from before a read until its events have marked the caches. */
static _Atomic unsigned long reading;

/* From the reader to the notifier. The store to queued pairs with the notifier's load of it, and
 * the store to told with the reader's. */
static struct uffdio_range queue[QUEUE_SIZE];
static _Atomic size_t queued, told;
static _Atomic bool overflowed;

static void unmap_doorbell(void)
{
	omh_syscall(SYS_munmap, doorbell, omh_page_size, 0, 0, 0, 0);
}

static void report(uintptr_t start, size_t length)
{
	omh_hook_release_end(
		omh_hook_release_begin_lean(start, length, OMH_EVENT_LATE | OMH_HOOK_BYPASS));
	if (!(atomic_load_explicit(&omh_hook_audience, memory_order_relaxed) &
	      OMH_AUDIENCE_RELEASE))
		return;
	if (queued - told == QUEUE_SIZE) {
		if (atomic_exchange(&overflowed, true))
			return;
	} else {
		queue[queued % QUEUE_SIZE] = (struct uffdio_range){ start, length };
		queued++;
	}
	omh_os_ring(&news);
}

/* False once the doorbell has rung. */
static bool read_events(int fd)
{
	struct uffd_msg events[BATCH] = { 0 };
	bool carry_on = true;

	/* Pairs with omh_monitor_catch_up, through the kernel's count of unread events. */
	reading++;
	long bytes =
		omh_syscall(SYS_read, (uintptr_t)fd, (uintptr_t)events, sizeof(events), 0, 0, 0);

	for (long i = 0; i < bytes / (long)sizeof(*events); i++) {
		const struct uffd_msg *event = &events[i];

		if (event->event == UFFD_EVENT_REMAP) {
			report(event->arg.remap.from, event->arg.remap.len);
			omh_spans_add(&omh_uffd_watched, event->arg.remap.to,
				      event->arg.remap.to + event->arg.remap.len);
			/* The watch has moved too, perhaps to where an munmap is unreported. */
			omh_hook_release_end(omh_hook_release_begin_lean(
				event->arg.remap.to, event->arg.remap.len,
				OMH_EVENT_LATE | OMH_EVENT_PRECAUTION));
		} else if (event->arg.remove.start == doorbell && rung) {
			carry_on = false;
		} else {
			/* A miss makes its region pending, and then looks for a bar. */
			if (event->event == UFFD_EVENT_REMOVE)
				omh_spans_add(&omh_uffd_barred, event->arg.remove.start,
					      event->arg.remove.end);
			report(event->arg.remove.start,
			       event->arg.remove.end - event->arg.remove.start);
		}
	}
	reading++;
	return carry_on;
}

static void run_reader(void)
{
	const uintptr_t fd = (uintptr_t)descriptor;
	struct pollfd wanted = { (int)fd, POLLIN, 0 };

	prctl(PR_SET_NAME, "omh-uffd");
	/* With a table of its own, it never reads a file that the host opened at the same number.
	 */
	bool isolated = !omh_syscall(CALL_CLOSE_RANGE, fd + 1, ~0u, CLOSE_UNSHARE, 0, 0, 0) &&
			(!fd || !omh_syscall(CALL_CLOSE_RANGE, 0, fd - 1, 0, 0, 0, 0));

	reader_is_isolated = isolated;
	sem_post(&started);
	if (!isolated)
		return;
	do
		omh_syscall(SYS_ppoll, (uintptr_t)&wanted, 1, 0, 0, 0, 0);
	while (read_events(wanted.fd));

	/* Closing is not enough: a copy of the descriptor in a child would keep the watches. */
	omh_uffd_unwatch(wanted.fd, 0, SIZE_MAX);
	/* Releases that began before that are still to send their events. */
	for (int ms = 0; ms < DRAIN_MS && omh_uffd_state(wanted.fd) == OMH_UFFD_PENDING; ms++) {
		poll(&wanted, 1, 1);
		read_events(wanted.fd);
	}
	omh_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
}

static void run_notifier(void)
{
	prctl(PR_SET_NAME, "omh-uffd-tell");
	for (bool last = false; !last;) {
		omh_thread_await(&news);
		news = 0;
		last = finished;
		for (; told != queued; told++)
			omh_hook_tell(component, queue[told % QUEUE_SIZE].start,
				      queue[told % QUEUE_SIZE].len, OMH_EVENT_LATE);
		if (atomic_exchange(&overflowed, false))
			omh_hook_tell(component, 0, SIZE_MAX,
				      OMH_EVENT_LATE | OMH_EVENT_PRECAUTION);
	}
}

static struct omh_thread reader = { .work = run_reader }, notifier = { .work = run_notifier };

const char *omh_monitor_start(const struct omh_memory_component *from, int fd)
{
	component = from;
	descriptor = fd;
	queued = told = reading = 0;
	finished = overflowed = rung = false;
	sem_init(&started, 0, 0);
	doorbell = (uintptr_t)omh_os_map(omh_page_size);
	if (!doorbell || !omh_uffd_watch(fd, doorbell, omh_page_size)) {
		if (doorbell)
			unmap_doorbell();
		return "userfaultfd refuses to watch anonymous memory";
	}

	has_notifier = !omh_thread_start(&notifier);
	has_reader = has_notifier && !omh_thread_start(&reader);
	while (has_reader && sem_wait(&started))
		continue;
	if (has_reader && reader_is_isolated)
		return NULL;

	const char *why = has_reader ? "close_range is denied (allow it in the seccomp profile)"
				     : "cannot start a thread";

	omh_uffd_unwatch(fd, doorbell, omh_page_size);
	omh_monitor_join();
	return why;
}

void omh_monitor_stop(void)
{
	if (atomic_exchange(&rung, true))
		return;
	/* A wild mremap may have lifted its watch. */
	if (has_reader && reader_is_isolated)
		omh_uffd_watch(omh_uffd_descriptor(), doorbell, omh_page_size);
	unmap_doorbell();
}

void omh_monitor_join(void)
{
	omh_monitor_stop();
	if (has_reader)
		pthread_join(reader.id, NULL);
	finished = true;
	if (has_notifier) {
		omh_os_ring(&news);
		pthread_join(notifier.id, NULL);
	}
	has_reader = has_notifier = false;
}

void omh_monitor_forget(void)
{
	has_reader = has_notifier = false;
	reading = 0;
}

void omh_monitor_catch_up(void)
{
	unsigned long seen = reading;

	for (int spins = 0; seen % 2 && reading == seen; spins++)
		if (spins > 1000)
			omh_uffd_pause();
}
