/* init, finalize and fork: the top of the core, which starts and stops every layer. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/os.h"
#include "base/settings.h"
#include "cache/progress.h"
#include "events/framework.h"
#include "events/mapped.h"
#include "events/subscribe.h"
#include "regions/flight.h"
#include "trace/trace.h"

static omh_ticket fork_ticket;

unsigned omh_version(void)
{
	return OMH_VERSION;
}

/* No cache's lock is held across it: the child abandons whatever those guard. */
static void before_fork(void)
{
	omh_caches_before_fork();
	omh_lock();
	if (omh_inits && !omh_os_fork_keeps_pins())
		fork_ticket = omh_hook_release_begin(NULL, 0, SIZE_MAX,
						     OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION);
}

static void after_fork(bool in_child)
{
	omh_caches_after_fork(in_child);
	omh_hook_release_end(fork_ticket);
	fork_ticket = OMH_NO_TICKET;
	omh_unlock();
}

static void after_fork_in_parent(void)
{
	after_fork(false);
}

static void after_fork_in_child(void)
{
	omh_generation++;
	omh_flight_forked();
	omh_os_inspect_close();
	omh_os_witnesses_end();
	omh_arena_forked();
	omh_thread_records_forked();
	omh_sets_forked();
	omh_subscribers_forked();
	omh_trace_forked();
	omh_components_forked();
	omh_update_audience();
	after_fork(true);
}

static int atfork_error;

static void call_atfork(void)
{
	atfork_error = omh_os_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* At load, so that the host's own fork handlers run outside ours, and may use the library. */
__attribute__((constructor)) static void watch_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, call_atfork);
}

static void prepare_once(void)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

	if (omh_page_size != page_size)
		omh_page_size = page_size;
	omh_thread_records_open();
	watch_forks(); /* another constructor may be calling, before ours */
}

static int start(void)
{
	int error;

	if ((error = omh_settings_refresh()) ||
	    (error = omh_components_choose(omh_settings.memory)))
		return error;
	error = *omh_settings.trace ? omh_trace_open(omh_settings.trace) : 0;
	if (error == -EINVAL || error == -ENAMETOOLONG)
		return error; /* a malformed setting; a file that cannot be written is no reason to
				 stop */
	if (error)
		omh_warn("there will be no trace", omh_last_error());
	omh_mapped_forget(0,
			  UINTPTR_MAX); /* no release was seen while the components were closed */
	omh_arena_set_cap(omh_settings.arena_max);
	error = omh_os_barrier_open();
	omh_has_barrier = !error;
	omh_components_open();
	/* A platform that has none is not worth a warning, nor a cache that will have no hits. */
	if (error && error != -ENOSYS && omh_support() & OMH_SUPPORT_RELEASE)
		omh_warn("hits are slower, because membarrier is denied", strerror(-error));
	omh_update_audience();
	return 0;
}

int omh_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const int saved_errno = errno;
	int error;

	if (omh_in_callback())
		return omh_refuse_callback(__func__);
	pthread_once(&once, prepare_once);
	if (atfork_error)
		return omh_set_error(-atfork_error, "omh_init: no memory for the fork handlers");
	omh_components_prepare();
	omh_lock();
	error = omh_inits ? 0 : start();
	if (!error && omh_inits++)
		omh_components_open_guards();
	omh_unlock();
	errno = saved_errno;
	return error;
}

int omh_finalize(void)
{
	int error = omh_enter(__func__);

	if (error)
		return error;
	if (omh_inits == 1 && atomic_load(&omh_sets_used)) {
		error = omh_set_error(-EBUSY, "omh_finalize: a cache or a watcher still exists");
	} else if (!--omh_inits) {
		omh_unsubscribe_all();
		omh_components_close();
		omh_trace_close();
		omh_os_inspect_close();
		omh_os_witnesses_end();
		omh_update_audience();
	}
	omh_unlock();
	return error;
}
