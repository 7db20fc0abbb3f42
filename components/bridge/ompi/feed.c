/* Gives our events to Open MPI, which passes them to the caches of UCX and libfabric beneath it. */
#include "components/bridge/job/feed.h"
#include "components/bridge/job/loaded.h"
#include "ompi.h"

/* Hook context. See omh_ompi_is_our_event(). */
static void release(void *addr, size_t length)
{
	size_t skip = !omh_ompi_is_our_event(addr);

	omh_opal.release_hook((void *)((uintptr_t)addr + skip), length > skip ? length - skip : 1,
			      true);
}

/* libfabric 2.6's cache can be corrupted by a second thread, so the events of ours stay out. */
static struct omh_feed feed = { .release = release, .skip_background = true };
static const char *running; /* the name of the component that started it */

int omh_ompi_feed_start(const char *bridge)
{
	int error;

	if (running)
		return 0;
	error = omh_feed_start(&feed);
	running = error ? NULL : bridge;
	return error;
}

/* Also at exit, since Open MPI leaves its memory component open once libfabric has used it. */
__attribute__((destructor)) static void report(void)
{
	if (running)
		omh_feed_print(&feed, running);
}

void omh_ompi_feed_stop(void)
{
	if (running && omh_feed_stop(&feed) == 0) {
		report();
		running = NULL;
	}
}

bool omh_ompi_has_listeners(void)
{
	char path[PATH_MAX];

	return omh_loaded_path("libucm", path) || omh_loaded_path("libfabric", path);
}
