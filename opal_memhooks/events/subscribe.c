/* Subscriptions to events. Any thread, but not from a callback. */
#include "events/subscribe.h"

#include <errno.h>
#include <time.h>

#include "base/error.h"
#include "base/lock.h"
#include "events/dispatcher.h"
#include "events/framework.h"

/* The subscription's bit, or 0. */
static uint64_t find(const struct omh_channel *channel, omh_event_fn *fn, const void *arg)
{
	for (uint64_t bits = atomic_load(&channel->active); bits; bits &= bits - 1) {
		const struct omh_subscriber *subscriber =
			&channel->subscribers[__builtin_ctzll(bits)];

		if (subscriber->fn == fn && subscriber->arg == arg)
			return bits & -bits;
	}
	return 0;
}

static int subscribe(const char *function, struct omh_channel *channel, omh_event_fn *fn, void *arg)
{
	int error = fn ? omh_enter(function) : omh_error_null(function, "fn");
	uint64_t free_bits;

	if (error)
		return error;
	omh_components_use();
	free_bits = ~atomic_load(&channel->taken);
	if (find(channel, fn, arg)) {
		error = omh_set_error(-EEXIST, "%s: this fn and arg are subscribed already",
				      function);
	} else if (!free_bits) {
		error = omh_set_error(-ENOSPC, "%s: there are %d subscribers already", function,
				      OMH_SUBSCRIBERS);
	} else {
		channel->subscribers[__builtin_ctzll(free_bits)].fn = fn;
		channel->subscribers[__builtin_ctzll(free_bits)].arg = arg;
		atomic_fetch_or(&channel->taken, free_bits & -free_bits);
		atomic_fetch_or(&channel->active, free_bits & -free_bits);
		omh_update_audience();
	}
	omh_unlock();
	return error;
}

static void wait_for(struct omh_channel *channel, uint64_t gone)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (uint64_t bits = gone; bits; bits &= bits - 1)
		while (atomic_load(&channel->subscribers[__builtin_ctzll(bits)].running))
			nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
	atomic_fetch_and(&channel->taken, ~gone);
	pthread_setcancelstate(cancel_state, NULL);
}

static int unsubscribe(const char *function, struct omh_channel *channel, omh_event_fn *fn,
		       void *arg)
{
	const int error = fn ? omh_enter(function) : omh_error_null(function, "fn");
	uint64_t bit;

	if (error)
		return error;
	bit = find(channel, fn, arg);
	atomic_fetch_and(&channel->active, ~bit);
	omh_update_audience();
	omh_unlock();
	if (!bit)
		return omh_set_error(-ENOENT, "%s: this fn and arg are not subscribed", function);
	wait_for(channel, bit);
	return 0;
}

void omh_unsubscribe_all(void)
{
	wait_for(&omh_releases, atomic_exchange(&omh_releases.active, 0));
	wait_for(&omh_allocations, atomic_exchange(&omh_allocations.active, 0));
}

static void forget_other_threads(struct omh_channel *channel)
{
	atomic_store(&channel->taken, atomic_load(&channel->active));
	for (unsigned i = 0; i < OMH_SUBSCRIBERS; i++)
		if (atomic_load(&channel->subscribers[i].running))
			atomic_store(&channel->subscribers[i].running, 0);
}

void omh_subscribers_forked(void)
{
	forget_other_threads(&omh_releases);
	forget_other_threads(&omh_allocations);
}

int omh_release_subscribe(omh_event_fn *fn, void *arg)
{
	return subscribe(__func__, &omh_releases, fn, arg);
}

int omh_release_unsubscribe(omh_event_fn *fn, void *arg)
{
	return unsubscribe(__func__, &omh_releases, fn, arg);
}

int omh_alloc_subscribe(omh_event_fn *fn, void *arg)
{
	return subscribe(__func__, &omh_allocations, fn, arg);
}

int omh_alloc_unsubscribe(omh_event_fn *fn, void *arg)
{
	return unsubscribe(__func__, &omh_allocations, fn, arg);
}
