/* Reports releases to UCX, whose own hooks stay as they are. */
#include "ucx.h"

#include <errno.h>
#include <pthread.h>

#include "components/bridge/job/bridge.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t attached;
static struct omh_feed feed = { .bridge = "ucx", .runtime = "UCX" };

int omh_bridge_ucx_attach(void)
{
	/* Outside the lock, since this takes the loader's. */
	void *release = omh_bridge_symbol("libucm", "ucm_vm_munmap");
	int error = 0;

	if (!release)
		return -ENOENT;
	pthread_mutex_lock(&lock);
	if (!attached) {
		feed.release = release;
		error = omh_feed_start(&feed);
	}
	if (!error)
		attached++;
	pthread_mutex_unlock(&lock);
	return error;
}

int omh_bridge_ucx_detach(void)
{
	int error = 0;

	pthread_mutex_lock(&lock);
	if (!attached)
		error = omh_set_error(-EINVAL, "the UCX bridge is not attached");
	else if (attached == 1)
		error = omh_feed_stop(&feed);
	if (!error && --attached == 0)
		omh_bridge_report("ucx", &feed.events);
	pthread_mutex_unlock(&lock);
	return error;
}

__attribute__((destructor)) static void report_at_exit(void)
{
	if (attached)
		omh_bridge_report("ucx", &feed.events);
}

ucx_status omh_bridge_ucx_create(ucx_create_fn *next, const void *params, const char *name,
				 void *stats, void **rcache)
{
	if (omh_bridge_ucx_attach() != 0)
		omh_bridge_give_up(feed.bridge, feed.runtime, "UCX has only its own hooks");
	return next(params, name, stats, rcache);
}
