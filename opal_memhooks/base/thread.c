/* The library's own threads, which the host must not notice. Not from a hook. */
#include <signal.h>
#include <stdlib.h>

#include "base/os.h"
#include "base/process.h"

/* Never more than there are. The fork's generation is in the upper half, so a child counts anew. */
static _Atomic uint64_t running;

static uint64_t none_running(void)
{
	return (uint64_t)omh_generation << 32;
}

static void *run(void *arg)
{
	struct omh_thread *const thread = arg;
	uint64_t count = atomic_load(&running);

	while (!atomic_compare_exchange_weak(&running, &count,
					     (count < none_running() ? none_running() : count) + 1))
		;
	thread->work();
	atomic_fetch_sub(&running, 1);
	return NULL;
}

int omh_thread_start(struct omh_thread *thread)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread->id, NULL, run, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -error;
}

/* libc calls exit(0) when the last thread ends, but it counts ours too. So ours make that call. */
void omh_thread_end_if_alone(void)
{
	static _Atomic uint64_t ending;
	const uint64_t count = atomic_load(&running);
	sigset_t none;

	if (omh_os_threads_left() != count - none_running() || count != atomic_load(&running) ||
	    atomic_exchange(&ending, none_running() + 1) == none_running() + 1)
		return;
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	exit(0); // NOLINT(concurrency-mt-unsafe): only one thread gets here
}

void omh_thread_await(_Atomic uint32_t *bell)
{
	for (omh_os_await(bell); !atomic_load(bell); omh_os_await(bell))
		omh_thread_end_if_alone();
}
