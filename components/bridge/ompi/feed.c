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

/* A second thread can corrupt the cache of libfabric 2.6, so what ours delivers stays out. */
static struct omh_feed feed = { .release = release, .skip_background = true };
static unsigned feeders;
static const char *name = "ompi-hook";

int omh_ompi_feed_start(enum omh_ompi_feeder feeder)
{
	const int error = feeders ? 0 : omh_feed_start(&feed);

	if (error)
		return error;
	feeders |= feeder;
	if (feeder == OMH_OMPI_MEMORY)
		name = "ompi-memory";
	return 0;
}

/* Also at exit, since Open MPI leaves its memory component open once libfabric has used it. */
__attribute__((destructor)) static void report(void)
{
	if (feeders)
		omh_feed_print(&feed, name);
}

void omh_ompi_feed_stop(enum omh_ompi_feeder feeder)
{
	if (feeders == feeder && omh_feed_stop(&feed) == 0)
		report();
	feeders &= ~(unsigned)feeder;
}

bool omh_ompi_has_listeners(void)
{
	char path[PATH_MAX];

	return omh_loaded_path("libucm", path) || omh_loaded_path("libfabric", path);
}
