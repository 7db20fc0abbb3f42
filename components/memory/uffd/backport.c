/*
 * The trial of whether an older kernel's userfaultfd will do as a guard.
 *
 * Before 5.15 the kernel kept a flag for pending events in place of a count, and the reading of any
 * one cleared it. Vendors have backported the count, so try: have two threads each wait on an
 * event, and read one. Runs before the reader starts.
 */
#include "backport.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

#include "private.h"
#include "watches.h"

#define THREADS 2
#define TRIES 100000 /* of the shortest pause: some seconds */

static _Atomic size_t finished;

static void unmap(uintptr_t start, size_t length)
{
	omh_syscall(SYS_munmap, start, length, 0, 0, 0, 0);
}

static void *unmap_page(void *page)
{
	unmap((uintptr_t)page, omh_page_size);
	finished++;
	return NULL;
}

/* The kernel counts an munmap before the page goes. */
static bool goes(uintptr_t page)
{
	for (int tries = 0; tries < TRIES; tries++) {
		if (!omh_os_is_mapped(page, omh_page_size))
			return true;
		omh_uffd_pause();
	}
	return false;
}

/* Reads this many events, one at a time, and waits until their threads have left the kernel. */
static void let_finish(int fd, size_t count)
{
	const size_t wanted = finished + count;
	struct uffd_msg event;

	while (finished < wanted) {
		if (count && omh_syscall(SYS_read, (uintptr_t)fd, (uintptr_t)&event, sizeof(event),
					 0, 0, 0) > 0)
			count--;
		else
			omh_uffd_pause();
	}
}

bool omh_uffd_counts_events(int fd)
{
	const size_t page = omh_page_size;
	const uintptr_t pages = (uintptr_t)omh_os_map(THREADS * page);
	pthread_t threads[THREADS];
	sigset_t all, before;
	size_t started = 0;
	bool counts;

	if (!pages)
		return false;
	finished = 0;
	counts = omh_uffd_watch(fd, pages, THREADS * page);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (counts && started < THREADS) {
		const uintptr_t its = pages + started * page;

		counts = !pthread_create(&threads[started], NULL, unmap_page, (void *)its);
		started += counts;
		counts = counts && goes(its);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (counts) {
		let_finish(fd, 1);
		counts = omh_uffd_state(fd) == OMH_UFFD_PENDING;
	}
	let_finish(fd, started - finished);
	if (started < THREADS) {
		omh_uffd_unwatch(fd, pages + started * page, (THREADS - started) * page);
		unmap(pages + started * page, (THREADS - started) * page);
	}
	while (started)
		pthread_join(threads[--started], NULL);
	return counts;
}
