#include "dispatcher.h"

#include <errno.h>
#include <time.h>

#include "error.h"
#include "flight.h"
#include "framework.h"
#include "invalidate.h"
#include "lifecycle.h"
#include "os.h"
#include "trace.h"

#define SUBSCRIBERS 64
/* A callback's own releases are delivered, but one that always releases must come to an end. */
#define DEPTH_MAX 3

/*
 * Sequentially consistent throughout: a hook counts itself in running and then reads active, while
 * unsubscribe clears active and then reads running. One of them sees the other.
 */
struct channel {
	_Atomic uint64_t active;
	_Atomic uint64_t taken; /* also those that unsubscribe is waiting for */
	struct subscriber {
		omh_event_fn *fn;
		void *arg;
		_Atomic unsigned running;
	} subscribers[SUBSCRIBERS];
};

static struct channel releases, allocations;

static struct {
	_Atomic(const struct omh_memory_component *) component;
	_Atomic uintptr_t start, end;
	_Atomic bool seen;
} probe;

_Atomic unsigned omh_hook_audience;

bool omh_in_callback(void)
{
	return omh_os_word(OMH_WORD_CALLBACK_DEPTH);
}

static void notify(struct channel *channel, uintptr_t start, size_t length, unsigned flags,
		   unsigned depth_max)
{
	const unsigned generation = omh_generation;
	uint64_t bits = atomic_load(&channel->active);
	const uintptr_t depth = omh_os_word(OMH_WORD_CALLBACK_DEPTH);
	int saved_errno, cancel_state;

	if (!bits || depth >= depth_max)
		return;
	saved_errno = errno;
	/* munmap is no cancellation point, and a callback's write must not make it one. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	omh_os_set_word(OMH_WORD_CALLBACK_DEPTH, depth + 1);
	for (; bits; bits &= bits - 1) {
		struct subscriber *subscriber = &channel->subscribers[__builtin_ctzll(bits)];

		atomic_fetch_add(&subscriber->running, 1);
		if (atomic_load(&channel->active) & bits & -bits)
			subscriber->fn((void *)start, length, flags, subscriber->arg);
		if (generation != omh_generation)
			break; /* it forked, and the child counts from zero */
		atomic_fetch_sub(&subscriber->running, 1);
	}
	omh_os_set_word(OMH_WORD_CALLBACK_DEPTH, depth);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void omh_trace_invalidation(const struct omh_region *region, unsigned flags)
{
	omh_trace(OMH_TRACE_INVALIDATE, omh_region_start(region), omh_region_length(region), flags);
}

static void dispatch(const struct omh_memory_component *from, uintptr_t start, size_t length,
		     unsigned flags, bool invalidate)
{
	const struct omh_release release = { omh_untagged(start), omh_untagged_end(start, length),
					     flags, omh_trace_invalidation };

	if (from && from == atomic_load(&probe.component) &&
	    release.start < atomic_load(&probe.end) && release.end > atomic_load(&probe.start))
		atomic_store(&probe.seen, true);
	omh_trace(OMH_TRACE_RELEASE, start, length, flags);
	if (invalidate)
		omh_invalidate(&release);
	notify(&releases, start, length, flags, flags & OMH_EVENT_MALLOC ? 1 : DEPTH_MAX);
}

static omh_ticket begin(const struct omh_memory_component *from, uintptr_t start, size_t length,
			unsigned flags, bool ownerless)
{
	omh_ticket ticket;

	if (!length)
		return OMH_NO_TICKET;
	ticket = omh_flight_begin(omh_untagged(start), omh_untagged_end(start, length), ownerless);
	dispatch(from, start, length, flags, true);
	return ticket;
}

omh_ticket omh_hook_release_begin(const struct omh_memory_component *from, uintptr_t start,
				  size_t length, unsigned flags)
{
	return begin(from, start, length, flags, false);
}

void omh_hook_tell(const struct omh_memory_component *from, uintptr_t start, size_t length,
		   unsigned flags)
{
	if (length)
		dispatch(from, start, length, flags, false);
}

void omh_hook_release(const struct omh_memory_component *from, uintptr_t start, size_t length,
		      unsigned flags)
{
	if (flags & OMH_EVENT_MALLOC)
		omh_hook_tell(from, start, length, flags);
	else
		omh_hook_release_end(begin(from, start, length, flags, false));
}

void omh_hook_alloc(uintptr_t start, size_t length, unsigned flags)
{
	if (!length)
		return;
	omh_trace(OMH_TRACE_ALLOC, start, length, flags);
	notify(&allocations, start, length, flags, 1);
}

void omh_release_begin(void *addr, size_t length)
{
	begin(NULL, (uintptr_t)addr, length, OMH_EVENT_IN_ALLOCATOR, true);
}

void omh_release_end(void *addr, size_t length)
{
	if (length)
		omh_flight_end_ownerless(omh_untagged((uintptr_t)addr),
					 omh_untagged_end((uintptr_t)addr, length));
}

void omh_release_report(void *addr, size_t length)
{
	omh_hook_release(NULL, (uintptr_t)addr, length, OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_LATE);
}

void omh_update_audience(void)
{
	const bool tracing = omh_trace_is_on();
	unsigned audience = 0;

	if (tracing || atomic_load(&releases.active) || atomic_load(&probe.component))
		audience |= OMH_AUDIENCE_RELEASE;
	if (tracing || atomic_load(&allocations.active))
		audience |= OMH_AUDIENCE_ALLOC;
	atomic_store(&omh_hook_audience, audience);
	omh_components_listen(audience);
}

void omh_probe_select(const struct omh_memory_component *component)
{
	omh_probe_arm(0, 0);
	atomic_store(&probe.component, component);
	omh_update_audience();
}

void omh_probe_arm(uintptr_t start, size_t length)
{
	atomic_store(&probe.end, 0);
	atomic_store(&probe.seen, false);
	atomic_store(&probe.start, omh_untagged(start));
	atomic_store(&probe.end, omh_untagged_end(start, length));
}

bool omh_probe_seen(void)
{
	return atomic_load(&probe.seen);
}

/* The subscription's bit, or 0. */
static uint64_t find(const struct channel *channel, omh_event_fn *fn, const void *arg)
{
	for (uint64_t bits = atomic_load(&channel->active); bits; bits &= bits - 1) {
		const struct subscriber *subscriber = &channel->subscribers[__builtin_ctzll(bits)];

		if (subscriber->fn == fn && subscriber->arg == arg)
			return bits & -bits;
	}
	return 0;
}

static int subscribe(const char *function, struct channel *channel, omh_event_fn *fn, void *arg)
{
	int error = fn ? omh_enter(function) : omh_error_null(function, "fn");
	uint64_t free_bits;

	if (error)
		return error;
	free_bits = ~atomic_load(&channel->taken);
	if (find(channel, fn, arg)) {
		error = omh_set_error(-EEXIST, "%s: this fn and arg are subscribed already",
				      function);
	} else if (!free_bits) {
		error = omh_set_error(-ENOSPC, "%s: there are %d subscribers already", function,
				      SUBSCRIBERS);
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

static void wait_for(struct channel *channel, uint64_t gone)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (uint64_t bits = gone; bits; bits &= bits - 1)
		while (atomic_load(&channel->subscribers[__builtin_ctzll(bits)].running))
			nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
	atomic_fetch_and(&channel->taken, ~gone);
	pthread_setcancelstate(cancel_state, NULL);
}

static int unsubscribe(const char *function, struct channel *channel, omh_event_fn *fn, void *arg)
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
	wait_for(&releases, atomic_exchange(&releases.active, 0));
	wait_for(&allocations, atomic_exchange(&allocations.active, 0));
}

static void forget_other_threads(struct channel *channel)
{
	atomic_store(&channel->taken, atomic_load(&channel->active));
	for (unsigned i = 0; i < SUBSCRIBERS; i++)
		if (atomic_load(&channel->subscribers[i].running))
			atomic_store(&channel->subscribers[i].running, 0);
}

void omh_dispatcher_forked(void)
{
	forget_other_threads(&releases);
	forget_other_threads(&allocations);
}

int omh_release_subscribe(omh_event_fn *fn, void *arg)
{
	return subscribe(__func__, &releases, fn, arg);
}

int omh_release_unsubscribe(omh_event_fn *fn, void *arg)
{
	return unsubscribe(__func__, &releases, fn, arg);
}

int omh_alloc_subscribe(omh_event_fn *fn, void *arg)
{
	return subscribe(__func__, &allocations, fn, arg);
}

int omh_alloc_unsubscribe(omh_event_fn *fn, void *arg)
{
	return unsubscribe(__func__, &allocations, fn, arg);
}
