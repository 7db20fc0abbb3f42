/* For a program that has no preload to guard UCX's hits: adds our events to those of UCX's hooks.
 */
#include "ucx.h"

#include <errno.h>
#include <pthread.h>

#include "components/bridge/job/bridge.h"
#include "components/bridge/job/feed.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t attached;
static struct omh_feed feed;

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
		omh_feed_print(&feed, "ucx");
	pthread_mutex_unlock(&lock);
	return error;
}

__attribute__((destructor)) static void report_at_exit(void)
{
	if (attached)
		omh_feed_print(&feed, "ucx");
}
