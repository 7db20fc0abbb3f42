#include "ompi.h"

#include <dlfcn.h>
#include <errno.h>

#include <opal/memoryhooks/memory.h>

static __typeof__(opal_mem_hooks_release_hook) *release_hook;
static const char *running; /* the bridge's name, from start to stop */
/* Open MPI also passes them to libfabric, whose cache a second thread can corrupt in 2.6. */
static struct omh_feed feed = { .runtime = "Open MPI",
				.release = omh_ompi_release,
				.skip_background = true };

void omh_ompi_release(void *addr, size_t length)
{
	omh_ompi_avoid_base(&addr, &length);
	release_hook(addr, length, true);
}

/* These two agree on the components' layout and on the calls that we make. */
static int check_abi(void)
{
	void *library = dlopen(OMH_OMPI_LIBRARY ".so.40", RTLD_LAZY | RTLD_NOLOAD);
	char path[PATH_MAX];

	if (!library)
		library = dlopen(OMH_OMPI_LIBRARY ".so.80", RTLD_LAZY | RTLD_NOLOAD);
	if (library) {
		dlclose(library);
		return 0;
	}
	return omh_set_error(-ENOTSUP,
			     "%s has an unknown ABI (use Open MPI 4.1 or 5.0, or take the bridge "
			     "out of mca_base_component_path)",
			     omh_bridge_locate(OMH_OMPI_LIBRARY, path) ? path : "this Open MPI");
}

int omh_ompi_start(const char *bridge)
{
	int error = check_abi();

	if (error)
		return error;
	release_hook = omh_bridge_symbol(OMH_OMPI_LIBRARY, "opal_mem_hooks_release_hook");
	feed.bridge = bridge;
	error = release_hook ? omh_feed_start(&feed) : -ENOENT;
	if (error)
		return error;
	running = bridge;
	error = omh_ompi_guard_grdma();
	if (error)
		omh_ompi_stop();
	return error;
}

/* Also at exit, since Open MPI leaves its memory component open once libfabric has used it. */
__attribute__((destructor)) static void report(void)
{
	if (running)
		omh_bridge_report(running, &feed.events);
}

void omh_ompi_stop(void)
{
	if (running && omh_feed_stop(&feed) == 0) {
		report();
		running = NULL;
	}
}
