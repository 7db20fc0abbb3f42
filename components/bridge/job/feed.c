/* A subscriber that calls a runtime. See feed.h. */
#include "feed.h"

#include "bridge.h"

/* Hook context. */
static void forward(void *addr, size_t length, unsigned flags, void *arg)
{
	struct omh_feed *feed = arg;
	size_t room = UINTPTR_MAX - (uintptr_t)addr;

	/* A freed block keeps its pages. UCX would take an empty range for a huge one. */
	if ((flags & OMH_EVENT_MALLOC) || length == 0 || room == 0)
		return;
	if (feed->skip_background &&
	    (flags & (OMH_EVENT_LATE | OMH_EVENT_IN_ALLOCATOR)) == OMH_EVENT_LATE)
		return;
	atomic_fetch_add_explicit(&feed->events, 1, memory_order_relaxed);
	/* The range of a call that is about to fail may wrap. */
	feed->release(addr, length < room ? length : room);
}

int omh_feed_start(struct omh_feed *feed)
{
	int error = omh_bridge_init();

	if (error)
		return error;
	error = omh_release_subscribe(forward, feed);
	if (error)
		omh_finalize();
	return error;
}

int omh_feed_stop(struct omh_feed *feed)
{
	int error = omh_release_unsubscribe(forward, feed);

	if (!error)
		omh_finalize();
	return error;
}

void omh_feed_print(struct omh_feed *feed, const char *bridge)
{
	omh_bridge_print(bridge, atomic_exchange_explicit(&feed->events, 0, memory_order_relaxed),
			 NULL);
}
