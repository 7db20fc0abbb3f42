/* Open MPI's memory component: takes its patcher's place, when the first cache is created. */
#include <opal/constants.h>
#include <opal/mca/memory/memory.h>
#include <opal/memoryhooks/memory.h>

#include "ompi.h"

/* The patcher has 80. Taking hooks away from a job is for the user to ask. */
#define PRIORITY 40

static struct omh_watcher *watcher;

static int memory_query(int *priority)
{
	*priority = PRIORITY;
	return OPAL_SUCCESS;
}

static int memory_close(void)
{
	if (watcher)
		omh_watcher_destroy(watcher);
	watcher = NULL;
	omh_ompi_stop();
	return OPAL_SUCCESS;
}

/* Until it is told of support, Open MPI does not cache. */
static int memory_open(void)
{
	__typeof__(opal_mem_hooks_set_support) *set_support =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "opal_mem_hooks_set_support");

	if (omh_ompi_start("ompi-memory") == 0 && set_support &&
	    omh_watcher_create(&watcher) == 0) {
		set_support(OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT);
		return OPAL_SUCCESS;
	}
	omh_bridge_give_up("ompi-memory", "Open MPI", "Open MPI will not cache registrations");
	memory_close();
	return OPAL_ERR_NOT_AVAILABLE;
}

/*
 * A registration has entered the cache, and is in use. A watch asks whether its release will be
 * seen. If not, as after a loss of support, it is marked so that this use is its last.
 */
static int memory_register(void *base, size_t length, uint64_t cookie)
{
	struct omh_watch *watch;

	(void)cookie;
	if (!watcher)
		return OPAL_SUCCESS;
	if (omh_watch_add(watcher, base, length, NULL, &watch) == 0)
		omh_watch_remove(watcher, watch);
	else
		omh_ompi_release(base, length);
	return OPAL_SUCCESS;
}

static int memory_deregister(void *base, size_t length, uint64_t cookie)
{
	(void)base, (void)length, (void)cookie;
	return OPAL_SUCCESS;
}

static void memory_set_alignment(int use_memalign, size_t threshold)
{
	(void)use_memalign, (void)threshold;
}

opal_memory_base_component_2_0_0_t mca_memory_omh_component = {
	.memoryc_version = {
		OPAL_MEMORY_BASE_VERSION_2_0_0,
		OMH_OMPI_COMPONENT,
		.mca_open_component = memory_open,
		.mca_close_component = memory_close,
	},
	.memoryc_query = memory_query,
	.memoryc_register = memory_register,
	.memoryc_deregister = memory_deregister,
	.memoryc_set_alignment = memory_set_alignment,
};
